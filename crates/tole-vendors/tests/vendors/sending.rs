//! Nothing is lost or held back, however its size falls on the blocks, frames and windows on the way.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tole_http::HttpOptions;
use tole_provider::{
    AssistantMessage, IgnoreEvents, Message, Part, Provider, Request, ToolCall, ToolResult,
    Transcript,
};
use tole_testkit::{Call, Script, Server, Step};
use tole_vendors::{HttpClient, Style, Target};

/// Answers with the length of each message.
fn measuring() -> Script {
    Script::from(|call: &Call<'_>| Step::text(lengths(&call.view().messages)))
}

fn lengths(messages: &[Message]) -> String {
    format!("{:?}", messages.iter().map(|message| message.text().len()).collect::<Vec<_>>())
}

async fn converse(provider: &dyn Provider, sizes: impl IntoIterator<Item = usize>) {
    let mut transcript = Transcript::new();
    for size in sizes {
        transcript.push(Message::user("\"é\n".repeat(size / 7) + &"x".repeat(size % 7 + 1)));
        let reply = provider.call(Request::new(&transcript), &IgnoreEvents).await.unwrap();
        assert_eq!(reply.message.text(), lengths(&transcript));
        transcript.push(Message::Assistant(reply.message));
    }
}

/// Under the keep-alive ping's interval, since a ping would send on whatever was held back.
const PATIENCE: Duration = Duration::from_secs(25);

/// A server and a provider for it, over HTTP/1.1 and over TLS with HTTP/2.
fn each_protocol(script: impl Fn() -> Script) -> [(Server, Arc<dyn Provider>); 2] {
    [Server::builder(), Server::builder().tls()].map(|builder| {
        let server = builder.unrecorded().start(script()).unwrap();
        let ca_pem = server.ca_pem().map(Into::into);
        let http = HttpClient::new(HttpOptions { ca_pem, ..HttpOptions::default() }).unwrap();
        let mut target = Target { base_url: server.url(), model: "m".into(), ..Target::default() };
        target.wire.timeouts.idle_timeout = PATIENCE;
        (server, target.connect(&http).unwrap())
    })
}

#[tokio::test]
async fn growing_histories_arrive_whole_alone_and_side_by_side() {
    for (_server, provider) in each_protocol(measuring) {
        converse(&*provider, [0, 16_000, 300, 114_000, 1000, 130_000, 10, 1_200_000, 10]).await;
        let sizes = |seed| {
            let mut random = fastrand::Rng::with_seed(seed);
            (0..6).map(move |_| random.usize(..1 << 17) >> random.u32(..8))
        };
        join_all((0..8).map(|seed| converse(&*provider, sizes(seed)))).await;
    }
}

#[tokio::test]
async fn a_reply_larger_than_the_windows_keeps_flowing() {
    let text = "x".repeat(6 << 20);
    let transcript = Transcript::from(vec![Message::user("Go on.")]);
    for (_server, provider) in each_protocol(|| Step::text(&text).piece_size(1 << 16).into()) {
        let reply = provider.call(Request::new(&transcript), &IgnoreEvents).await.unwrap();
        assert!(reply.message.text() == text);
    }
}

#[tokio::test]
async fn the_server_learns_that_a_call_was_dropped() {
    let transcript = Transcript::from(vec![Message::user("Go on.")]);
    for (server, provider) in each_protocol(|| Step::hang().into()) {
        tokio::select! {
            result = provider.call(Request::new(&transcript), &IgnoreEvents) => panic!("{result:?}"),
            () = server.wait_for_requests(1) => {}
        }
        tokio::time::timeout(PATIENCE, server.wait_until_idle()).await.unwrap();
    }
}

#[tokio::test]
async fn any_result_arrives_as_it_was_written() {
    let server = Server::builder().start(Step::text("OK.")).unwrap();
    let mut random = fastrand::Rng::with_seed(7);
    let special: Vec<_> = ('\0'..=' ').chain("\"\\/\u{7f}é€😀\u{2028}".chars()).collect();
    let mut text = |length| -> String {
        let rarity = 1 << random.u32(..8);
        let mut draw = |_| match random.u32(..rarity) {
            0 => special[random.usize(..special.len())],
            _ => random.alphanumeric(),
        };
        (0..length).map(&mut draw).chain(['.']).collect()
    };
    let lengths = (0..300).chain((8150..8200).step_by(3)).chain([40_000]);
    let step = |length: usize| {
        let id = format!("call{length}");
        let reply = AssistantMessage::new(vec![Part::Call(ToolCall::new(&id, "read", "{}"))]);
        [Message::Assistant(reply), Message::Tool(ToolResult::ok(id, text(length)))]
    };
    let messages =
        Vec::from_iter([Message::user("Read.")].into_iter().chain(lengths.flat_map(step)));
    let transcript = Transcript::from(messages.clone());
    for (index, style) in Style::ALL.into_iter().enumerate() {
        let provider = super::connect(super::target(&server, style));
        provider.call(Request::new(&transcript), &IgnoreEvents).await.unwrap();
        let arrived = server.requests()[index].view().messages.clone();
        assert!(
            arrived.iter().map(Message::text).eq(messages.iter().map(Message::text)),
            "{style}"
        );
    }
}
