//! The turn loop: does what the mission says is next, and records what came of it.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::time::Instant;
use tole_provider::{Provider, Settled, ToolCall};
use tracing::Instrument;

use super::event::Listeners;
use super::interrupt::Interrupt;
use super::opening::Opening;
use super::spans;
use crate::client::Setup;
use crate::mission::Next;
use crate::session::{End, Entry, Journal, millis, now};
use crate::tools::Kit;
use crate::{
    Client, Decision, Halt, Incomplete, Outcome, RunContext, RunEvent, Status, Toolkit, Veto,
};

type Approver = Box<dyn Fn(ToolCall) -> BoxFuture<'static, Option<Decision>> + Send + Sync>;

pub(super) struct Driver {
    pub setup: Arc<Setup>,
    pub kit: Arc<Kit>,
    pub journal: Journal,
    pub interrupt: Interrupt,
    pub listeners: Listeners,
    pub context: RunContext,
    pub approver: Option<Approver>,
    pub longest_outage: Duration,
    /// When the model calls began to go unanswered.
    pub outage_began: Option<Instant>,
    /// The time that failures cost in the last model call, if it was not answered.
    pub lost: Duration,
    /// The hooks have seen the next model call already, with the prompt.
    pub call_is_cleared: bool,
    pub system: Option<Arc<Settled<String>>>,
    /// Sets this run's idempotency keys apart when there is no session to do so.
    pub nonce: u64,
}

/// What ends the loop.
pub(super) enum Exit {
    Status(Status),
    Halt(Halt),
}

impl<T: Into<Halt>> From<T> for Exit {
    fn from(halt: T) -> Self {
        Self::Halt(halt.into())
    }
}

impl Exit {
    pub(super) fn vetoed(Veto(reason): Veto) -> Self {
        Self::Status(Status::Incomplete { reason: Incomplete::Vetoed(reason) })
    }
}

impl Driver {
    pub(super) fn new(client: &Client, toolkit: &Toolkit) -> Self {
        Self {
            setup: Arc::clone(&client.0),
            kit: Arc::clone(&toolkit.0),
            journal: Journal::default(),
            interrupt: Interrupt::default(),
            listeners: Listeners::default(),
            context: RunContext::default(),
            approver: None,
            longest_outage: Duration::ZERO,
            outage_began: None,
            lost: Duration::ZERO,
            call_is_cleared: false,
            system: None,
            nonce: fastrand::u64(..),
        }
    }

    pub(super) async fn run(mut self: Box<Self>, opening: Box<Opening>) -> Outcome {
        let span = spans::run(self.journal.log.id());
        let opened = Box::pin(self.open(opening)).instrument(span.clone()).await;
        let (exit, is_logged) = match opened {
            Ok(provider) => (self.work(&*provider).instrument(span.clone()).await, true),
            Err(exit) => (exit, false),
        };
        let (status, halt) = self.close(exit, is_logged).await;
        self.listeners.emit(|| RunEvent::Finished { status: status.clone() });
        let result = self.journal.mission.into_result(status);
        spans::finish_run(&span, &result);
        Outcome { result, halt }
    }

    async fn work(&mut self, provider: &dyn Provider) -> Exit {
        loop {
            // The rarer paths are boxed, so that thousands of waiting runs do not carry their state.
            let went = match self.journal.mission.next() {
                Next::End(status) => Err(Exit::Status(status)),
                _ if self.interrupt.is_draining() => Err(Halt::Cancelled.into()),
                Next::CallModel => match self.call_model(provider).await {
                    Err(Exit::Halt(Halt::Provider(error))) => {
                        Box::pin(self.sleep_through(error)).await
                    }
                    went => went,
                },
                Next::RunTools => Box::pin(self.run_tools()).await,
            };
            if let Err(exit) = went {
                return exit;
            }
        }
    }

    async fn close(&mut self, exit: Exit, is_logged: bool) -> (Status, Option<Halt>) {
        let (mut status, mut halt) = match exit {
            Exit::Status(status) => (status, None),
            Exit::Halt(halt) => (self.status_after(&halt), Some(halt)),
        };
        if is_logged && !matches!(halt, Some(Halt::Session(_))) {
            self.record_end(status.clone());
            if let Err(error) = self.journal.log.sync().await {
                status = Status::Failed { error: error.to_string() };
                halt = Some(Halt::Session(error));
            }
        }
        self.journal.log.close().await;
        (status, halt)
    }

    pub(super) fn record_end(&mut self, status: Status) {
        let lost_ms = millis(std::mem::take(&mut self.lost));
        self.journal.record(Entry::End(End { at: now(), status, lost_ms }));
    }

    fn status_after(&self, halt: &Halt) -> Status {
        match halt {
            Halt::Provider(error) => match self.time_to_wake(error) {
                Some(wait) => super::parking::parked(error, wait),
                None => Status::Failed { error: error.to_string() },
            },
            Halt::Timeout => Status::Timeout,
            Halt::Cancelled => Status::Cancelled,
            Halt::Session(error) => Status::Failed { error: error.to_string() },
            Halt::Setup(error) => Status::Failed { error: error.to_string() },
        }
    }
}
