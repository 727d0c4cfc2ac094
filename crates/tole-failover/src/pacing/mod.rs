//! Keeps a link within its rate limits.

mod schedule;

use std::future::poll_fn;
use std::num::{NonZeroU32, NonZeroU64};
use std::pin::pin;

use parking_lot::Mutex;
use schedule::{Booking, Schedule};
use tokio::sync::{Notify, Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout_at};
use tole_provider::{
    Delivery, Event, Events, Provider, ProviderError, ProviderInfo, Reply, Request, Route, Usage,
    WaitReason, async_trait,
};
use tole_retry::LONGEST_HINT;

use crate::health::after;

/// A link's rate limits. Each that is `None` is not enforced.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Pacing {
    /// The most requests in flight.
    pub max_concurrent: Option<NonZeroU32>,
    /// The most requests per minute.
    pub rpm: Option<NonZeroU32>,
    /// The most tokens per minute, input and output together. A request counts by estimate until
    /// its reply reports the real figure.
    pub tpm: Option<NonZeroU64>,
}

/// A provider that queues calls, first come first served, so that a batch does not cause its own 429s.
///
/// The wait is part of the call: it spends no retry, and ends if the call is dropped.
///
/// ```
/// use std::num::NonZeroU32;
/// use tole_failover::provider::Provider;
/// use tole_failover::{PacedProvider, Pacing};
///
/// fn politely(inner: impl Provider) -> impl Provider {
///     PacedProvider::new(inner, Pacing { rpm: NonZeroU32::new(500), ..Pacing::default() })
/// }
/// ```
#[derive(Debug)]
pub struct PacedProvider<P> {
    inner: P,
    slots: Semaphore,
    /// Held by the call at the head of the queue.
    turn: tokio::sync::Mutex<()>,
    schedule: Mutex<Schedule>,
    /// A failure whose hint holds for the calls that were already queued.
    hint: Mutex<Option<(Instant, ProviderError)>>,
    /// Tells the head of the queue that a reply has corrected the schedule.
    corrected: Notify,
}

impl<P: Provider> PacedProvider<P> {
    /// Holds `inner` to `limits`.
    pub fn new(inner: P, limits: Pacing) -> Self {
        let slots = limits.max_concurrent.map_or(usize::MAX, |most| most.get() as usize);
        Self {
            inner,
            slots: Semaphore::new(slots.min(Semaphore::MAX_PERMITS)),
            turn: tokio::sync::Mutex::new(()),
            schedule: Mutex::new(Schedule::new(limits)),
            hint: Mutex::new(None),
            corrected: Notify::new(),
        }
    }

    async fn admit(
        &self,
        request: &Request<'_>,
    ) -> Result<(Option<SemaphorePermit<'_>>, Booking), ProviderError> {
        let _turn = self.turn.lock().await;
        // The semaphore is never closed.
        let slot = self.slots.acquire().await.ok();
        let (bytes, output_limit) = (request.size().bytes(), request.settings.max_output_tokens);
        loop {
            let corrected = self.corrected.notified();
            let now = Instant::now();
            let due = match self.hinted_until(request.deadline, now)? {
                Some(until) => until,
                None => match self.schedule.lock().book(bytes, output_limit, now) {
                    Ok(booking) => return Ok((slot, booking)),
                    Err(due) => due,
                },
            };
            timeout_at(due, corrected).await.unwrap_or_default();
        }
    }

    /// The end of a hint that is worth waiting out. A longer one fails the call.
    fn hinted_until(
        &self,
        deadline: Option<Instant>,
        now: Instant,
    ) -> Result<Option<Instant>, ProviderError> {
        let hint = self.hint.lock();
        let Some((until, error)) = hint.as_ref().filter(|(until, _)| *until > now) else {
            return Ok(None);
        };
        if *until - now <= LONGEST_HINT && deadline.is_none_or(|deadline| *until < deadline) {
            return Ok(Some(*until));
        }
        let mut error =
            error.clone().with_delivery(Delivery::Skipped).with_retry_after(*until - now);
        error.usage = Usage::default();
        Err(error)
    }

    fn note_hint(&self, error: &ProviderError) {
        let Some(until) = error.retry_after.map(|wait| after(Instant::now(), wait)) else { return };
        let mut hint = self.hint.lock();
        if hint.as_ref().is_none_or(|(known, _)| *known < until) {
            *hint = Some((until, error.clone()));
        }
    }
}

#[async_trait]
impl<P: Provider> Provider for PacedProvider<P> {
    fn info(&self) -> &ProviderInfo {
        self.inner.info()
    }

    async fn call(
        &self,
        request: Request<'_>,
        events: &dyn Events,
    ) -> Result<Reply, ProviderError> {
        let mut waited = false;
        let mut admission = pin!(self.admit(&request));
        let admitted = poll_fn(|cx| {
            let admitted = admission.as_mut().poll(cx);
            if admitted.is_pending() && !std::mem::replace(&mut waited, true) {
                events.emit(Event::Waiting { reason: WaitReason::Pacing, delay: None });
            }
            admitted
        });
        let admitted = admitted.await;
        if waited {
            events.emit(Event::WaitOver);
        }
        let (_slot, booking) = admitted?;

        let result = self.inner.call(request, events).await;
        match &result {
            Ok(reply) => self.schedule.lock().settle(booking, &reply.usage),
            Err(error) => self.note_hint(error),
        }
        self.corrected.notify_waiters();
        result
    }

    fn last_route(&self) -> Option<Route> {
        self.inner.last_route()
    }
}
