//! The health of a chain's links: a state machine that is handed the time.
//!
//! `choose` picks the link that a call asks next, and `record` takes in what came of it.

mod choose;
mod link;
mod record;

use std::time::Duration;

use tokio::time::Instant;
use tole_provider::ProviderError;

pub(crate) use choose::{Choice, Progress, Role, Ticket};
use link::LinkState;
pub(crate) use record::Blame;

use crate::{LinkHealth, Outage};

/// Longer than any real wait, and short enough to add to any instant.
const FOREVER: Duration = Duration::from_secs(365 * 24 * 3600);

pub(crate) fn after(now: Instant, wait: Duration) -> Instant {
    now + wait.min(FOREVER)
}

#[derive(Debug)]
pub(crate) struct Health {
    links: Vec<LinkState>,
    /// Where calls start. It moves on as soon as its link is left, so that the crowd follows the
    /// first call that noticed.
    active: usize,
    /// The last active link that gave an answer, to fall back on if its successor is misconfigured.
    proven: usize,
    cooldown: Duration,
    leave_after: u32,
    news: Vec<News>,
}

/// What the driver must pass on once it has let go of the state.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum News {
    Down(usize, tole_provider::FailureKind),
    Up(usize),
    AllDown,
    /// What other processes should know of a link.
    Share(usize, Option<Outage>),
    /// Waiting calls should look again.
    Wake,
}

impl Health {
    pub(crate) fn new(links: usize, cooldown: Duration, leave_after: u32) -> Self {
        let links = std::iter::repeat_with(LinkState::default).take(links).collect();
        Self { links, active: 0, proven: 0, cooldown, leave_after, news: Vec::new() }
    }

    pub(crate) fn take_news(&mut self) -> Vec<News> {
        std::mem::take(&mut self.news)
    }

    /// The wait until some link may be asked, if every link is under a hint.
    pub(crate) fn earliest_hint(&self, now: Instant) -> Option<Duration> {
        self.links.iter().map(|link| link.hint(now)).min().flatten()
    }

    /// The link's latest failure, for a call that did not ask it.
    pub(crate) fn remembered_failure(&self, link: usize, now: Instant) -> Option<ProviderError> {
        self.links[link].remembered_failure(now)
    }

    pub(crate) fn snapshot(&self, link: usize, label: &str, now: Instant) -> LinkHealth {
        self.links[link].snapshot(label, link == self.active, now)
    }

    /// Every link once, starting at `first`.
    fn round_from(&self, first: usize) -> impl Iterator<Item = usize> + Clone + use<> {
        (first..self.links.len()).chain(0..first)
    }
}
