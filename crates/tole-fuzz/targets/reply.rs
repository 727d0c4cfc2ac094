//! Each style's decoder gives the same outcome however the bytes are split, and whatever it
//! accepts can be sent on in every style.
#![no_main]

use tole_core::http::http::{HeaderMap, HeaderValue};
use tole_core::provider::{IgnoreEvents, Request};
use tole_core::vendors::{Decoder, Limits, Target};
use tole_core::{FailureKind, Message, ProviderError, Reply, Style, Transcript};

const STYLES: [Style; 4] = [Style::OpenAI, Style::Responses, Style::Anthropic, Style::Gemini];

fn decode(style: Style, streamed: bool, body: &[u8], piece: usize) -> Result<Reply, ProviderError> {
    let mut headers = HeaderMap::new();
    headers.insert(
        "content-type",
        HeaderValue::from_static(if streamed { "text/event-stream" } else { "application/json" }),
    );
    let mut decoder = Decoder::new(style, 200, &headers, Limits::default()).unwrap();
    let _ended_early = body.chunks(piece).try_for_each(|chunk| decoder.feed(chunk, &IgnoreEvents));
    decoder.finish(&IgnoreEvents)
}

/// Leaves out call ids, which are random where the vendor gave none.
fn gist(outcome: &Result<Reply, ProviderError>) -> Result<String, (FailureKind, u16)> {
    let reply = outcome.as_ref().map_err(|error| (error.kind, error.status))?;
    let calls = Vec::from_iter(reply.message.calls().map(|call| (&call.name, &call.arguments)));
    Ok(format!("{:?} {calls:?} {:?} {:?}", reply.message.text(), reply.stop, reply.usage))
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [choice, body @ ..] = input else { return };
    let (style, streamed) = (STYLES[usize::from(choice % 4)], choice & 4 != 0);
    let whole = decode(style, streamed, body, usize::MAX);
    assert_eq!(gist(&whole), gist(&decode(style, streamed, body, usize::from(choice >> 3) + 1)));

    let Ok(mut reply) = whole else { return };
    let target = |style| Target {
        base_url: "http://127.0.0.1".into(),
        model: "m".into(),
        style,
        ..Default::default()
    };
    reply.message.origin =
        Some(target(style).connect(&Default::default()).unwrap().info().origin.clone());
    let transcript = Transcript::from(vec![
        Message::user("go"),
        Message::Assistant(reply.message),
        Message::user("on"),
    ]);
    for style in STYLES {
        let body = target(style).render(Request::new(&transcript)).unwrap();
        assert!(serde_json::from_str::<&serde_json::value::RawValue>(&body).is_ok(), "{body}");
    }
});
