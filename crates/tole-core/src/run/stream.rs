//! A run in a task of its own, with its events as a stream.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use futures_util::Stream;
use parking_lot::Mutex;
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};
use tracing::Instrument;

use crate::{Outcome, Run, RunEvent};

/// A spawned run's events. Dropping it cancels the run.
///
/// The run never waits for its reader. Text that the reader has not yet taken is joined into one event.
#[derive(Debug)]
pub struct RunEvents {
    queue: Arc<Mutex<Queue>>,
    _cancel_on_drop: DropGuard,
}

/// A spawned run's outcome, to be awaited. Dropping it leaves the run going.
#[derive(Debug)]
pub struct RunHandle(JoinHandle<Outcome>);

#[derive(Debug, Default)]
struct Queue {
    events: VecDeque<RunEvent>,
    reader: Option<Waker>,
    closed: bool,
}

/// Closes the queue when the run lets go of it, also by a panic.
struct Sender(Arc<Mutex<Queue>>);

impl Run {
    /// Starts the run as a tokio task, and returns its events and a handle on its outcome.
    ///
    /// ```
    /// use tole_core::{Client, RunEvent, Toolkit};
    ///
    /// async fn live(client: &Client, show: impl Fn(&str)) {
    ///     let (mut events, outcome) = client.start("Tell me a story.", &Toolkit::default()).spawn();
    ///     let (mut text, mut kept) = (String::new(), 0);
    ///     while let Some(event) = events.recv().await {
    ///         match event {
    ///             RunEvent::Text { text: piece } => text += &piece,
    ///             RunEvent::Step { .. } => kept = text.len(),
    ///             RunEvent::Discard => text.truncate(kept),
    ///             _ => {}
    ///         }
    ///         show(&text);
    ///     }
    ///     println!("{}", outcome.await.result.status.name());
    /// }
    /// ```
    ///
    /// # Panics
    /// Outside a tokio runtime.
    pub fn spawn(self) -> (RunEvents, RunHandle) {
        let token = self
            .driver
            .interrupt
            .cancel
            .as_ref()
            .map_or_else(CancellationToken::new, |own| own.child_token());
        let queue = Arc::default();
        let sender = Sender(Arc::clone(&queue));
        let run = self
            .cancel(token.clone())
            .on_event(move |event| sender.update(|queue| queue.push(event)));
        let task = tokio::spawn(run.outcome().in_current_span());
        (RunEvents { queue, _cancel_on_drop: token.drop_guard() }, RunHandle(task))
    }
}

impl Queue {
    fn push(&mut self, event: RunEvent) {
        match (self.events.back_mut(), event) {
            (Some(RunEvent::Text { text }), RunEvent::Text { text: more })
            | (Some(RunEvent::Reasoning { text }), RunEvent::Reasoning { text: more }) => {
                text.push_str(&more)
            }
            (_, event) => self.events.push_back(event),
        }
    }
}

impl Sender {
    fn update(&self, change: impl FnOnce(&mut Queue)) {
        let mut queue = self.0.lock();
        change(&mut queue);
        let reader = queue.reader.take();
        drop(queue);
        if let Some(reader) = reader {
            reader.wake();
        }
    }
}

impl Drop for Sender {
    fn drop(&mut self) {
        self.update(|queue| queue.closed = true);
    }
}

impl RunEvents {
    /// The next event, or `None` once the run has ended.
    pub async fn recv(&mut self) -> Option<RunEvent> {
        futures_util::StreamExt::next(self).await
    }
}

impl Stream for RunEvents {
    type Item = RunEvent;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<RunEvent>> {
        let mut queue = self.queue.lock();
        if queue.events.is_empty() && !queue.closed {
            queue.reader = Some(cx.waker().clone());
            return Poll::Pending;
        }
        Poll::Ready(queue.events.pop_front())
    }
}

impl Future for RunHandle {
    type Output = Outcome;

    /// # Panics
    /// If a hook, a listener or a provider panicked, or the run's runtime has shut down.
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Outcome> {
        let resume = |error: tokio::task::JoinError| match error.try_into_panic() {
            Ok(panic) => std::panic::resume_unwind(panic),
            Err(error) => panic!("the run's runtime shut down: {error}"),
        };
        Pin::new(&mut self.0).poll(cx).map(|ended| ended.unwrap_or_else(resume))
    }
}
