//! Keys go to their endpoint and appear nowhere else.

use std::sync::atomic::{AtomicUsize, Ordering};

use tole_provider::{Delivery, FailureKind};
use tole_vendors::KeyFn;

use super::*;

const KEY: &str = "Zq7hunter2Xw9Lm3/Kp5+Rt8Vb1n";

#[tokio::test]
async fn no_secret_reaches_an_error_or_a_debug_print() {
    let echo = format!(
        "Bad key {KEY}, Bearer {KEY}. Zq7h...Vb1n Zq7****1n ends in Vb1n; has hunter2Xw9. \
         Saw /gateway/0f3c9a7be41d52c8/v1?token=que%72ysecret querysecret, me:p@ssword bWU6cEBzc3dvcmQ= tenant-secret."
    );
    let leaks = [
        "Zq7",
        "hunter2",
        "Vb1n",
        "Kp5",
        "ysecret",
        "ssword",
        "bWU6c",
        "tenant-secret",
        "0f3c9a7b",
    ];
    let fault = Step::status(401).message(&echo).header("x-request-id", KEY);
    for step in [
        fault.clone(),
        fault.inside_200(),
        Step::raw(200, echo.clone()),
        Step::raw(302, "").header("location", &echo),
    ] {
        let server = Server::start(step);
        for (mode, mut target) in modes(&server) {
            target.base_url = format!(
                "http://me:p%40ssword@{}/gateway/0f3c9a7be41d52c8/v1?token=que%72ysecret",
                server.addr()
            );
            target.api_key = KEY.into();
            target.wire.headers.push(("x-tenant".into(), "tenant-secret".into()));
            let provider = connect(target.clone());
            let error = ask(&provider).await.unwrap_err();
            let shown = format!("{target:?} {provider:?} {error:?} {error}");
            assert!(shown.contains("Bad key [redacted]"), "{mode}: {shown}");
            assert!(!leaks.iter().any(|leak| shown.contains(leak)), "{mode}: {shown}");
        }
    }
}

#[test]
fn classify_removes_what_looks_like_a_key() {
    let body = b"Incorrect API key: sk-inval******-key. Or sk-proj-0123456789abcdef. See the docs.";
    let error = tole_vendors::classify(401, &http::HeaderMap::new(), body);
    assert_eq!(error.message, "Incorrect API key: [redacted]. Or [redacted]. See the docs.");
}

#[tokio::test]
async fn each_vendor_gets_the_key_in_its_own_header() {
    let server = Server::start(Step::text("Hi"));
    let token = || Some(KeyFn::new(|| async { Ok::<_, String>("key".to_owned()) }));
    for (style, vendor, key_fn, name, value) in [
        (Style::OpenAI, None, None, "authorization", "Bearer key"),
        (Style::Anthropic, None, None, "x-api-key", "key"),
        (Style::Gemini, None, None, "x-goog-api-key", "key"),
        (Style::Responses, Some("azure"), None, "api-key", "key"),
        (Style::Responses, Some("azure"), token(), "authorization", "Bearer key"),
    ] {
        let mut target = Target { api_key: "key".into(), ..target(&server, style) };
        (target.wire.vendor, target.wire.key_fn) = (vendor.map(Into::into), key_fn);
        ask(&connect(target)).await.unwrap();
        let sent = server.requests().pop().unwrap();
        assert_eq!(sent.header(name), Some(value));
        assert_eq!(sent.headers().values().filter(|v| v.as_bytes().ends_with(b"key")).count(), 1);
    }
    for (user, expected) in [("", None), ("me:pw@", Some("Basic bWU6cHc="))] {
        let base_url = format!("http://{user}{}", server.addr());
        ask(&connect(Target { base_url, ..offline(Style::OpenAI) })).await.unwrap();
        assert_eq!(server.requests().pop().unwrap().header("authorization"), expected);
    }
}

#[tokio::test]
async fn a_callback_gives_each_attempt_its_key() {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    let server = Server::start(Step::status(401).message("expired-token-0 expired-token-1"));
    let mut target = target(&server, Style::OpenAI);
    target.wire.key_fn = Some(KeyFn::new(|| async {
        let call = CALLS.fetch_add(1, Ordering::Relaxed);
        if call < 2 { Ok(format!("expired-token-{call}\n")) } else { Err("the vault is sealed") }
    }));
    let provider = connect(target);
    for call in 0..2 {
        assert_eq!(ask(&provider).await.unwrap_err().message, "[redacted] [redacted]");
        let expected = format!("Bearer expired-token-{call}");
        assert_eq!(server.requests()[call].header("authorization"), Some(&*expected));
    }
    let error = ask(&provider).await.unwrap_err();
    assert_eq!(
        (error.kind, error.delivery, server.count()),
        (FailureKind::Auth, Delivery::NotSent, 2)
    );
    assert!(error.message.contains("sealed"));
}

#[tokio::test]
async fn a_name_that_looks_like_a_token_hides_no_other_word() {
    let message = "The deployment of gpt-4o-mini does not exist.";
    let server = Server::start(Step::status(404).message(message));
    let base_url = format!("{}/deployments/gpt-4o-mini-deployment01", server.url());
    let error = ask(&connect(Target { base_url, ..offline(Style::OpenAI) })).await.unwrap_err();
    assert_eq!(error.message, message);
}
