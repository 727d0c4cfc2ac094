//! The requests that one pass has in flight, and whose output the caller sees.

use std::pin::Pin;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use tokio::time::Instant;
use tole_provider::{Event, Events, FailureKind, ProviderError, WaitReason};

use crate::health::{Blame, Ticket, after};
use crate::{Chain, Observation};

const NOBODY: usize = usize::MAX;

pub(crate) fn lost_race() -> ProviderError {
    ProviderError::new(FailureKind::LostRace, "still silent when another link began to answer")
}

/// What the racers of one pass tell its driver.
pub(crate) struct Track<'a> {
    pub chain: &'a Chain,
    events: &'a dyn Events,
    leader: AtomicUsize,
    activity: Mutex<Vec<Activity>>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Activity {
    Idle,
    InFlight {
        since: Instant,
    },
    /// Held up by a layer inside the link. That is not the link's silence.
    Waiting {
        reason: WaitReason,
        until: Option<Instant>,
    },
}

impl<'a> Track<'a> {
    pub(crate) fn new(chain: &'a Chain, events: &'a dyn Events) -> Self {
        let activity = Mutex::new(vec![Activity::Idle; chain.links.len()]);
        Self { chain, events, leader: AtomicUsize::new(NOBODY), activity }
    }

    /// The link whose output the caller is getting.
    pub(crate) fn leader(&self) -> Option<usize> {
        Some(self.leader.load(Relaxed)).filter(|link| *link != NOBODY)
    }

    /// Makes `link` the leader unless there is one, and returns whether it leads.
    pub(crate) fn take_lead(&self, link: usize) -> bool {
        let leader = self.leader().unwrap_or(link);
        self.leader.store(leader, Relaxed);
        leader == link
    }

    pub(crate) fn give_up_lead(&self, link: usize) -> bool {
        self.leader.compare_exchange(link, NOBODY, Relaxed, Relaxed).is_ok()
    }

    pub(crate) fn activity(&self, link: usize) -> Activity {
        self.activity.lock()[link]
    }

    pub(crate) fn set_activity(&self, link: usize, activity: Activity) {
        self.activity.lock()[link] = activity;
    }

    pub(crate) fn emit(&self, event: Event<'_>) {
        self.events.emit(event);
    }
}

/// One link's events on their way to the caller: relabelled, and muted unless it leads.
pub(crate) struct Lane<'a> {
    pub track: &'a Track<'a>,
    pub link: usize,
}

impl Events for Lane<'_> {
    fn emit(&self, event: Event<'_>) {
        let Self { track, link } = *self;
        let passes = match event {
            Event::Text(_) | Event::Reasoning(_) | Event::ToolCall(_) => track.take_lead(link),
            Event::Discard => track.give_up_lead(link),
            Event::Asking(_) => return track.emit(Event::Asking(&track.chain.links[link].label)),
            Event::Failed(failed) => return self.report(failed),
            Event::Waiting { reason, delay } => {
                let until = delay.map(|delay| after(Instant::now(), delay));
                track.set_activity(link, Activity::Waiting { reason, until });
                true
            }
            Event::WaitOver => {
                track.set_activity(link, Activity::InFlight { since: Instant::now() });
                track.emit(event);
                return track.emit(Event::Asking(&track.chain.links[link].label));
            }
            _ => true,
        };
        if passes {
            track.emit(event);
        }
    }
}

impl Lane<'_> {
    fn report(&self, failed: tole_provider::FailedAttempt<'_>) {
        let chain = self.track.chain;
        let outrun = self.track.leader().is_some_and(|leader| leader != self.link);
        let lost = (outrun && failed.error.kind == FailureKind::Abandoned).then(lost_race);
        let mut failed = failed;
        failed.provider = &chain.links[self.link].label;
        failed.error = lost.as_ref().unwrap_or(failed.error);
        // Here rather than when the link gives up, so that a hint holds while it retries on its own.
        if chain.blame(failed.error) == Blame::Link {
            chain.with_health(|health, now| health.hinted(self.link, failed.error, now));
        }
        let failure = Some(failed.error.kind);
        chain.observe(Observation::Attempt {
            label: failed.provider,
            failure,
            latency: failed.elapsed,
        });
        self.track.emit(Event::Failed(failed));
    }
}

/// A ticket that frees its probe slot if it is dropped before its outcome is recorded.
pub(crate) struct Claim<'a> {
    chain: &'a Chain,
    pub ticket: Ticket,
    settled: bool,
}

impl<'a> Claim<'a> {
    pub(crate) fn new(chain: &'a Chain, ticket: Ticket) -> Self {
        Self { chain, ticket, settled: false }
    }

    /// Hands over the duty to record an outcome.
    pub(crate) fn settle(mut self) -> Ticket {
        self.settled = true;
        self.ticket
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        if !self.settled {
            self.chain.with_health(|health, now| health.dropped(&self.ticket, now));
        }
    }
}

/// One request in flight.
pub(crate) struct Racer<'a, T> {
    pub call: Pin<Box<dyn Future<Output = Result<T, ProviderError>> + Send + 'a>>,
    pub claim: Claim<'a>,
    pub has_output: bool,
}

impl<T> Racer<'_, T> {
    pub(crate) fn link(&self) -> usize {
        self.claim.ticket.link
    }
}
