use std::time::Duration;

use tole_provider::Usage;
use tole_testkit::WireStyle::{Anthropic, Chat, Gemini, Responses};
use tole_testkit::{Call, Server, Step, WireStyle};

use crate::client::{ask, chat_stream, connect, send};

#[tokio::test]
async fn scripts_and_records_see_the_request_in_every_style() {
    let server = Server::start(|call: &Call| {
        Step::text(format!("{}:{}:{}", call.number(), call.view().model, call.view().prompt()))
    });
    for (number, style) in WireStyle::ALL.into_iter().enumerate() {
        assert!(ask(&server, style, true).await.body.contains(&format!("{number}:m:Hi")));
        assert_eq!(server.requests()[number].style(), Some(style));
    }
    assert!(!format!("{server:?}").contains("k3y"));
    let mut astray = chat_stream();
    *astray.uri_mut() = "/v1/chat".parse().unwrap();
    assert_eq!(send(&server, astray).await.status, 404);
}

#[tokio::test]
async fn usage_is_in_the_arithmetic_of_the_style() {
    let mut usage = Usage::new(100, 30);
    (usage.cached_tokens, usage.reasoning_tokens) = (Some(60), Some(10));
    let server = Server::start(Step::text("a").usage(usage));
    let cases = [
        (Chat, "usage", ["prompt_tokens", "completion_tokens"], [100, 30]),
        (Responses, "usage", ["input_tokens", "output_tokens"], [100, 30]),
        (Anthropic, "usage", ["input_tokens", "output_tokens"], [40, 30]),
        (Gemini, "usageMetadata", ["promptTokenCount", "candidatesTokenCount"], [100, 20]),
    ];
    for (style, field, names, expected) in cases {
        let reply = ask(&server, style, false).await.json();
        assert_eq!(names.map(|name| reply[field][name].clone()), expected, "{style:?}");
        let silent = Server::start(Step::text("a").no_usage());
        assert!(ask(&silent, style, false).await.json()[field].is_null());
    }
}

#[tokio::test]
async fn prerendered_replies_repeat_and_plain_ones_ignore_the_request() {
    let server = Server::builder().unrecorded().start(Step::text("a").prerendered()).unwrap();
    let first = ask(&server, Chat, true).await.body;
    assert_eq!(ask(&server, Chat, false).await.json()["object"], "chat.completion");
    assert_eq!(ask(&server, Chat, true).await.body, first);
    assert_eq!((server.count(), server.requests().len()), (3, 0));
    server.set_script(Step::text("a").plain());
    assert_eq!(ask(&server, Chat, true).await.headers["content-type"], "application/json");
}

#[tokio::test]
async fn checks_the_key_and_the_context_window() {
    let builder = Server::builder;
    let cases = [
        (builder().key("k3y").context_window(100), false),
        (builder().key("another"), true),
        (builder().context_window(5), true),
    ];
    for (builder, rejects) in cases {
        let server = builder.start(Step::text("a")).unwrap();
        for style in WireStyle::ALL {
            assert_eq!(ask(&server, style, false).await.status != 200, rejects, "{style:?}");
        }
        assert_eq!(server.rejections().len(), if rejects { 4 } else { 0 });
    }
}

#[tokio::test]
async fn limits_answer_429_with_a_hint_that_is_enough() {
    let tokens = Usage::estimate_tokens(chat_stream().body().len());
    let builder = Server::builder;
    for limited in [builder().requests_per_minute(2), builder().tokens_per_minute(2 * tokens)] {
        let server = limited.clone().start(Step::text("a")).unwrap();
        for status in [200, 200, 429] {
            assert_eq!(ask(&server, Chat, true).await.status, status);
        }
        let server = limited.minute(Duration::from_millis(200)).start(Step::text("a")).unwrap();
        let hint = loop {
            if let Some(hint) = ask(&server, Chat, true).await.headers.get("retry-after-ms") {
                break hint.to_str().unwrap().parse().unwrap();
            }
        };
        tokio::time::sleep(Duration::from_millis(hint)).await;
        assert_eq!(ask(&server, Chat, true).await.status, 200);
    }
    let server = builder().tokens_per_minute(tokens - 1).start(Step::text("a")).unwrap();
    let reply = ask(&server, Chat, true).await;
    assert!(reply.body.contains("Request too large") && !reply.headers.contains_key("retry-after"));
}

#[tokio::test]
async fn holds_many_streams_until_told_to_close_them() {
    let server = Server::start(Step::text("a b").stall_after(1).prerendered());
    let mut streams = Vec::new();
    for _ in 0..50 {
        streams.push(connect(&server).await.send_request(chat_stream()).await.unwrap());
    }
    assert_eq!((server.open_connections(), server.peak_in_flight()), (50, 50));
    server.close_connections();
    server.wait_until_closed().await;
    assert_eq!(server.in_flight(), 0);
}
