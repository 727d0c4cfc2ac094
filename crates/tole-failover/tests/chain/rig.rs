//! A chain of scripted links named `a`, `b`, `c`.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::task::JoinHandle;
use tole_failover::provider::{
    Event, FailureKind, Message, Provider, ProviderError, Reply, Request, Transcript,
};
use tole_failover::{ChainOptions, FailoverProvider, Link};
use tole_testkit::{Script, Scripted, Step};

pub(crate) type Answered = Result<Reply, ProviderError>;

pub(crate) const COOLDOWN: Duration = secs(300);

pub(crate) const fn secs(count: u64) -> Duration {
    Duration::from_secs(count)
}

pub(crate) fn ok() -> Step {
    Step::text("fine")
}

pub(crate) fn failure(kind: FailureKind, status: u16) -> Step {
    Step::error(ProviderError::new(kind, "scripted").with_status(status))
}

#[derive(Clone)]
pub(crate) struct Rig {
    pub links: Vec<Scripted>,
    pub chain: Arc<FailoverProvider>,
    events: Arc<Mutex<Vec<String>>>,
}

impl Rig {
    pub(crate) fn new<const N: usize>(scripts: [impl Into<Script>; N]) -> Self {
        Self::with(scripts, ChainOptions::default())
    }

    pub(crate) fn with<const N: usize>(
        scripts: [impl Into<Script>; N],
        options: ChainOptions,
    ) -> Self {
        Self::of(scripts.map(Scripted::new).into(), options, |_, link| Arc::new(link))
    }

    pub(crate) fn of(
        links: Vec<Scripted>,
        options: ChainOptions,
        wrap: impl Fn(usize, Scripted) -> Arc<dyn Provider>,
    ) -> Self {
        let label = |((index, link), label): ((usize, &Scripted), char)| Link {
            label: label.into(),
            provider: wrap(index, link.clone()),
        };
        let chain = FailoverProvider::new(
            links.iter().enumerate().zip('a'..).map(label).collect(),
            options,
        );
        Self { links, chain: Arc::new(chain.unwrap()), events: Arc::default() }
    }

    pub(crate) async fn call(&self) -> Answered {
        let record = |event: Event<'_>| {
            self.events.lock().unwrap().push(match event {
                Event::Text(text) => text.trim().to_owned(),
                Event::Asking(label) => format!("ask {label}"),
                Event::Failed(failed) => format!("{} {}", failed.provider, failed.error.kind),
                Event::Waiting { reason, .. } => format!("{reason:?}"),
                other => format!("{other:?}"),
            });
        };
        self.chain.call(Request::new(&Transcript::from(vec![Message::user("hi")])), &record).await
    }

    /// Makes a call, and returns who answered it.
    pub(crate) async fn who(&self) -> String {
        self.call().await.unwrap().route.unwrap().provider
    }

    pub(crate) fn spawn(&self) -> JoinHandle<Answered> {
        let rig = self.clone();
        tokio::spawn(async move { rig.call().await })
    }

    pub(crate) async fn crowd(&self, size: usize) -> Vec<Answered> {
        let mut results = Vec::new();
        for call in Vec::from_iter((0..size).map(|_| self.spawn())) {
            results.push(call.await.unwrap());
        }
        results
    }

    pub(crate) fn counts(&self) -> Vec<usize> {
        self.links.iter().map(Scripted::count).collect()
    }

    pub(crate) fn take_events(&self) -> Vec<String> {
        std::mem::take(&mut self.events.lock().unwrap())
    }
}

/// The links of a failed pass with their statuses, the leading one first.
pub(crate) fn blamed(result: Answered) -> Vec<String> {
    result
        .unwrap_err()
        .all()
        .map(|error| format!("{} {}", error.provider.as_deref().unwrap(), error.status))
        .collect()
}
