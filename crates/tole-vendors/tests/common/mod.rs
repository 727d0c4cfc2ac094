//! Decoding without a socket, for every suite.

use std::sync::Mutex;

use http::HeaderMap;
use tole_provider::{Event, Events, ProviderError, Reply};
use tole_vendors::{Decoder, Limits, Style};

/// The output events of one call.
#[derive(Default)]
pub(crate) struct Heard(pub(crate) Mutex<Vec<(&'static str, String)>>);

impl Events for Heard {
    fn emit(&self, event: Event<'_>) {
        let kind = match event {
            Event::Text(_) => "text",
            Event::Reasoning(_) => "reasoning",
            Event::ToolCall(_) => "call",
            other => panic!("a vendor's provider reports only output, not {other:?}"),
        };
        let output = event.output().unwrap();
        assert!(kind == "reasoning" || !output.is_empty(), "an empty {kind} event");
        self.0.lock().unwrap().push((kind, output.to_owned()));
    }
}

impl Heard {
    pub(crate) fn joined(&self, kind: &str) -> String {
        self.0.lock().unwrap().iter().filter(|e| e.0 == kind).map(|e| e.1.as_str()).collect()
    }
}

pub(crate) fn decoder(style: Style, status: u16, content_type: &str, limits: Limits) -> Decoder {
    let headers =
        HeaderMap::from_iter([(http::header::CONTENT_TYPE, content_type.parse().unwrap())]);
    Decoder::new(style, status, &headers, limits).unwrap()
}

/// Also checks that the text that was reported is the text of the reply.
pub(crate) fn decode<'a>(
    style: Style,
    status: u16,
    content_type: &str,
    pieces: impl IntoIterator<Item = &'a [u8]>,
) -> Result<Reply, ProviderError> {
    let heard = Heard::default();
    let mut decoder = decoder(style, status, content_type, Limits::default());
    let _ = pieces.into_iter().try_for_each(|piece| decoder.feed(piece, &heard));
    decoder.finish(&heard).inspect(|reply| assert_eq!(heard.joined("text"), reply.message.text()))
}

/// What a reply says, without the ids that may have been minted for it.
pub(crate) fn without_ids(mut reply: Reply) -> Reply {
    for part in &mut reply.message.parts {
        if let tole_provider::Part::Call(call) = part {
            assert!(!std::mem::take(&mut call.id).is_empty(), "a call has no id");
        }
    }
    reply
}
