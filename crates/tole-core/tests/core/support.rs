//! Clients, tools and listeners for tests.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use tole_core::failover::{ChainOptions, FailoverProvider, Link};
use tole_core::retry::{RetryPolicy, RetryProvider};
use tole_core::*;
use tole_testkit::{Script, Scripted};

pub(crate) const fn secs(count: u64) -> Duration {
    Duration::from_secs(count)
}

/// A client on one scripted provider, with no retries.
pub(crate) fn bare(script: impl Into<Script>) -> (Client, Scripted) {
    let provider = Scripted::new(script);
    (Client::with_provider(provider.clone()), provider)
}

/// A client with the default retries around links named `primary` and `reserve`.
pub(crate) fn chained(primary: &Scripted, reserve: &Scripted) -> Client {
    let links = vec![Link::new("primary", primary.clone()), Link::new("reserve", reserve.clone())];
    let chain = FailoverProvider::new(links, ChainOptions::default()).unwrap();
    Client::with_provider(RetryProvider::new(chain, RetryPolicy::default()))
}

pub(crate) fn tool<F>(
    name: &str,
    run: impl Fn(Value, ToolContext) -> F + Send + Sync + 'static,
) -> Tool
where
    F: Future<Output = Result<String, ToolError>> + Send + 'static,
{
    Tool::with_schema(name, "A test tool", json!({"type": "object"}), run)
}

/// Sleeps for the `secs` in its arguments and returns them.
pub(crate) fn nap() -> Tool {
    tool("nap", |arguments, _| async move {
        tokio::time::sleep(secs(arguments["secs"].as_u64().unwrap_or(0))).await;
        Ok(arguments["secs"].to_string())
    })
}

#[derive(Clone, Default)]
pub(crate) struct Counter(Arc<AtomicUsize>);

impl Counter {
    /// A tool that counts its runs and returns `ran`.
    pub(crate) fn tool(&self, name: &str) -> Tool {
        let count = Arc::clone(&self.0);
        tool(name, move |_, _| {
            count.fetch_add(1, Ordering::SeqCst);
            async { Ok("ran".into()) }
        })
    }

    pub(crate) fn get(&self) -> usize {
        self.0.load(Ordering::SeqCst)
    }
}

pub(crate) async fn kit(tools: impl Into<Vec<Tool>>) -> Toolkit {
    create_toolkit(ToolkitOptions { tools: tools.into(), ..Default::default() }).await.unwrap()
}

pub(crate) fn none() -> Toolkit {
    Toolkit::default()
}

pub(crate) fn id() -> SessionId {
    "mission".parse().unwrap()
}

pub(crate) async fn session(store: &dyn SessionStore) -> Session {
    Session::create_or_open(store, id(), None).await.unwrap()
}

pub(crate) async fn log_text(store: &dyn SessionStore) -> String {
    String::from_utf8(store.read(&id()).await.unwrap()).unwrap()
}

pub(crate) async fn log_lines(store: &dyn SessionStore) -> Vec<Value> {
    log_text(store).await.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub(crate) fn results(transcript: &[Message]) -> Vec<&ToolResult> {
    let results = transcript.iter().filter_map(|message| {
        if let Message::Tool(result) = message { Some(result) } else { None }
    });
    results.collect()
}

pub(crate) fn contents(transcript: &[Message]) -> Vec<&str> {
    results(transcript).into_iter().map(|result| &*result.content).collect()
}

pub(crate) fn assert_every_call_has_a_result(transcript: &[Message]) {
    let replies = transcript.iter().filter_map(|message| {
        if let Message::Assistant(reply) = message { Some(reply) } else { None }
    });
    let calls = Vec::from_iter(replies.flat_map(AssistantMessage::calls).map(|call| &call.id));
    assert_eq!(
        calls,
        Vec::from_iter(results(transcript).into_iter().map(|result| &result.call_id))
    );
}

pub(crate) fn incomplete(reason: Incomplete) -> Status {
    Status::Incomplete { reason }
}

#[derive(Clone, Default)]
pub(crate) struct Heard(Arc<Mutex<Vec<RunEvent>>>);

impl Heard {
    pub(crate) fn listener(&self) -> impl Fn(RunEvent) + Send + Sync + use<> {
        let events = Arc::clone(&self.0);
        move |event| events.lock().unwrap().push(event)
    }

    pub(crate) fn events(&self) -> Vec<RunEvent> {
        self.0.lock().unwrap().clone()
    }

    /// The text that a display which obeys `Discard` ends up with.
    pub(crate) fn shown(&self) -> String {
        let (mut shown, mut kept) = (String::new(), 0);
        for event in self.events() {
            match event {
                RunEvent::Text { text } => shown += &text,
                RunEvent::Step { .. } => kept = shown.len(),
                RunEvent::Discard => shown.truncate(kept),
                _ => {}
            }
        }
        shown
    }
}
