//! Missions, workers and waiting.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout};
use tole_core::{
    CancellationToken, Client, Content, Session, SessionId, SessionStore, Tool, Toolkit,
    ToolkitOptions, TurnOptions, create_toolkit,
};
use tole_postgres::{PostgresError, PostgresOptions, PostgresStore, Worker, WorkerOptions};
use tole_testkit::{Call, Scripted, Step};

use crate::cluster::Cluster;

/// Only a test that is failing waits this long.
const PATIENCE: Duration = Duration::from_secs(60);
/// No lease lapses and no worker polls within a test, so what happens is the work of a release or a notice.
pub(crate) const LONG_LEASE: Duration = Duration::from_secs(3600);
pub(crate) const SHORT_LEASE: Duration = Duration::from_secs(2);

pub(crate) async fn connect(cluster: &Cluster, lease: Duration) -> PostgresStore {
    let options = PostgresOptions { lease, ..PostgresOptions::default() };
    PostgresStore::connect(&cluster.url(), options).await.unwrap()
}

pub(crate) fn id(name: &str) -> SessionId {
    name.parse().unwrap()
}

pub(crate) async fn session(store: &PostgresStore, name: &str) -> Session {
    Session::create_or_open(store, id(name), None).await.unwrap()
}

pub(crate) async fn submit(store: &PostgresStore, name: &str) {
    let prompt = vec![Content::Text(name.into())];
    session(store, name).await.submit(prompt, TurnOptions::default()).await.unwrap();
}

/// Each line's type, or for an `end` its status.
pub(crate) async fn outline(store: &PostgresStore, name: &str) -> String {
    let log = String::from_utf8(store.read(&id(name)).await.unwrap()).unwrap();
    let kind = |line| {
        let line: Value = serde_json::from_str(line).unwrap();
        line["status"].as_str().or(line["type"].as_str()).unwrap().to_owned()
    };
    log.lines().map(kind).collect::<Vec<_>>().join(" ")
}

pub(crate) async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let began = Instant::now();
    while !holds().await {
        assert!(began.elapsed() < PATIENCE, "it never came about that {what}");
        sleep(Duration::from_millis(20)).await;
    }
}

pub(crate) fn client(model: &Scripted) -> Client {
    Client::with_provider(model.clone())
}

/// Calls `pay` once, and answers with its result.
pub(crate) fn payer() -> Scripted {
    Scripted::new(|call: &Call| match call.view().tool_results().last() {
        None => Step::call("pay", "{}"),
        Some(result) => Step::text(result.content.clone()),
    })
}

/// A tool that is not idempotent. Each call waits for `open`.
#[derive(Clone, Default)]
pub(crate) struct Pay {
    pub open: CancellationToken,
    started: Arc<AtomicUsize>,
    running: Arc<()>,
}

impl Pay {
    pub(crate) async fn toolkit(&self) -> Toolkit {
        let (open, started) = (self.open.clone(), Arc::clone(&self.started));
        let running = Arc::downgrade(&self.running);
        let pay = Tool::with_schema("pay", "Pay", json!({"type": "object"}), move |_: Value, _| {
            let (open, running) = (open.clone(), running.upgrade());
            started.fetch_add(1, SeqCst);
            async move {
                open.cancelled().await;
                drop(running);
                Ok("paid".into())
            }
        });
        create_toolkit(ToolkitOptions { tools: vec![pay], ..Default::default() }).await.unwrap()
    }

    pub(crate) fn started(&self) -> usize {
        self.started.load(SeqCst)
    }

    pub(crate) fn running(&self) -> usize {
        Arc::strong_count(&self.running) - 1
    }
}

/// A worker in a task of its own.
pub(crate) struct Running {
    pub options: WorkerOptions,
    pub task: JoinHandle<Result<(), PostgresError>>,
    events: Arc<Mutex<Vec<String>>>,
}

impl Running {
    pub(crate) fn start(worker: Worker, options: WorkerOptions) -> Self {
        let events = Arc::<Mutex<Vec<String>>>::default();
        let heard = Arc::clone(&events);
        let worker = worker.on_event(move |event| heard.lock().push(event.to_string()));
        Self { task: tokio::spawn(worker.run(options.clone())), options, events }
    }

    pub(crate) async fn until_it_says(&self, words: &str) {
        until(words, async || self.events.lock().iter().any(|event| event.contains(words))).await;
    }

    /// Waits for the worker to return, and gives its events.
    pub(crate) async fn finish(self) -> Vec<String> {
        let ended = timeout(PATIENCE, self.task).await;
        let events = self.events.lock().clone();
        ended.unwrap_or_else(|_| panic!("the worker never returned: {events:?}")).unwrap().unwrap();
        events
    }
}

pub(crate) fn till_idle() -> WorkerOptions {
    WorkerOptions { until_idle: true, ..WorkerOptions::default() }
}

pub(crate) fn work(
    store: &PostgresStore,
    model: &Scripted,
    toolkit: &Toolkit,
    options: WorkerOptions,
) -> Running {
    Running::start(Worker::new(store.clone(), client(model), toolkit.clone()), options)
}

/// The events of a worker that answers whatever is left.
pub(crate) async fn work_off(store: &PostgresStore) -> Vec<String> {
    work(store, &Scripted::new(Step::text("Done.")), &Toolkit::default(), till_idle())
        .finish()
        .await
}
