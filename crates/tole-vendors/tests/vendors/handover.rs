//! Changing vendor in the middle of a conversation, against servers that reject what vendors reject.

use tole_provider::{AssistantMessage, FailureKind, Part, ToolCall};
use tole_testkit::Dialect;
use tole_vendors::Reasoning;

use super::*;

/// A strict server and a target for it, in each style and then in each dialect of Chat Completions.
pub(crate) fn strict_links() -> Vec<(Server, Target)> {
    let styles = Style::ALL.map(|style| (style, Dialect::Generic, None));
    let dialects = [
        (Dialect::OpenAi, "openai"),
        (Dialect::Mistral, "mistral"),
        (Dialect::DeepSeek, "deepseek"),
        (Dialect::Groq, "groq"),
    ];
    let dialects = dialects.map(|(dialect, vendor)| (Style::OpenAI, dialect, Some(vendor.into())));
    let link = |(style, dialect, vendor)| {
        let server = Server::builder().strict().dialect(dialect).start(busy_step()).unwrap();
        let mut target = target(&server, style);
        (target.wire.vendor, target.wire.reasoning) = (vendor, Some(Reasoning::Budget(2000)));
        (server, target)
    };
    styles.into_iter().chain(dialects).map(link).collect()
}

async fn step(provider: &dyn Provider, transcript: &mut Transcript) {
    let tools = tools();
    let mut request = Request::new(transcript);
    request.tools = &tools;
    let reply = provider.call(request, &IgnoreEvents).await.unwrap();
    settle(transcript, reply);
}

fn last_body(server: &Server) -> String {
    String::from_utf8(server.requests().pop().unwrap().body().to_vec()).unwrap()
}

#[tokio::test]
async fn every_ordered_pair_hands_over_and_back() {
    let (firsts, seconds) = (strict_links(), strict_links());
    for (first_server, first) in &firsts {
        for (second_server, second) in &seconds {
            for stream in [true, false] {
                let pair = format!("{first:?} to {second:?}");
                let [first, second] = [first, second].map(|target| {
                    let mut target = target.clone();
                    target.wire.stream = stream;
                    connect(target)
                });
                let mut transcript = question();
                first_server.set_script(busy_step().reasoning("Private."));
                for provider in [&first, &first, &second, &second, &first] {
                    step(provider, &mut transcript).await;
                }
                transcript.push(Message::user("And tomorrow?"));
                step(&second, &mut transcript).await;

                assert!(!last_body(second_server).contains("Private."), "{pair}");
                let seen = second_server.requests().pop().unwrap();
                let results = seen.view().messages.iter().filter(|m| matches!(m, Message::Tool(_)));
                assert_eq!(results.count(), 10, "{pair}");
            }
        }
    }
    // A rejected signature is repaired without an error, so only the servers can tell.
    for (server, target) in firsts.iter().chain(&seconds) {
        assert_eq!(server.rejections(), [""; 0], "{target:?}");
    }
}

#[tokio::test]
async fn state_goes_back_to_its_origin_even_after_a_restart_and_nowhere_else() {
    let marks = ["reasoning_content", "encrypted_content\":", "\"signature\"", "thoughtSignature"];
    for ((server, target), mark) in strict_links().into_iter().zip(marks) {
        let mut transcript = question();
        step(&connect(target.clone()), &mut transcript).await;
        let stored = serde_json::to_string(&transcript).unwrap();
        let own = |body: String| body.contains(mark) && !body.contains("c2tpcF90aG91Z2h0");
        let others = [
            Target { api_key: "another account".into(), ..target.clone() },
            Target { model: "another-model".into(), ..target.clone() },
        ];
        for (target, is_origin) in [(target, true)].into_iter().chain(others.map(|t| (t, false))) {
            step(&connect(target), &mut serde_json::from_str(&stored).unwrap()).await;
            assert_eq!(own(last_body(&server)), is_origin, "{mark}");
        }
        assert_eq!(server.rejections(), [""; 0]);
    }
}

#[tokio::test]
async fn budgeted_thinking_sits_out_an_inherited_tool_turn() {
    let (server, target) = strict_links().swap_remove(2);
    let (provider, mut transcript) = (connect(target), question());
    let call = Part::Call(ToolCall::new("functions.weather:0", "weather", "{}"));
    settle(&mut transcript, Reply::new(AssistantMessage::new(vec![call])));
    let thinks = || last_body(&server).contains("budget_tokens");

    server.set_script(Step::text("Rain."));
    step(&provider, &mut transcript).await;
    assert!(!thinks());
    transcript.push(Message::user("Tomorrow?"));
    server.set_script(busy_step());
    for _ in 0..2 {
        step(&provider, &mut transcript).await;
        assert!(thinks());
    }
}

#[tokio::test]
async fn state_that_its_origin_rejects_is_left_out_from_then_on() {
    for (server, target) in strict_links().into_iter().take(4).skip(1) {
        let (other, provider) = (strict_links(), connect(target.clone()));
        let forger = other.into_iter().find(|(_, other)| other.style == target.style).unwrap();
        let mut reply = ask(&connect(forger.1)).await.unwrap();
        reply.message.origin = Some(provider.info().origin.clone());
        let mut transcript = question();
        settle(&mut transcript, reply);
        for _ in 0..3 {
            step(&provider, &mut transcript).await;
        }
        assert_eq!((server.count(), server.rejections().len()), (4, 1), "{target:?}");

        server.set_script(Step::status(400).message("Invalid `signature` in `thinking` block"));
        let error = provider.call(Request::new(&transcript), &IgnoreEvents).await.unwrap_err();
        assert_eq!((error.kind, server.count()), (FailureKind::InvalidRequest, 6));
        assert!(ask(&provider).await.is_err() && server.count() == 7, "nothing to leave out");
    }
}
