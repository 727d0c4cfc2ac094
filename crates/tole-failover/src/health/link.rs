//! What is known of one link.

use std::time::Duration;

use tokio::time::Instant;
use tole_provider::{Delivery, FailureKind, ProviderError, Usage};

use super::after;
use crate::{LinkHealth, LinkStatus, Outage};

const LEAST_PROBE_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) enum Standing {
    #[default]
    Up,
    Left {
        until: Instant,
    },
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) enum Probe {
    #[default]
    None,
    Silent,
    Flowing,
}

#[derive(Debug, Default)]
pub(super) struct LinkState {
    pub standing: Standing,
    /// Counts changes of standing, to tell attempts that began before the latest one.
    pub epoch: u64,
    pub probe: Probe,
    /// Only grows, so a waiting call can tell that a probe failed since it last looked.
    pub failed_probes: u64,
    pub hint_until: Option<Instant>,
    pub last_failure: Option<ProviderError>,
    /// How many attempts have begun, and the number of the latest one that produced output.
    pub asked: u64,
    pub latest_served: u64,
    pub last_output: Option<Instant>,
    pub usual_time_to_output: Option<Duration>,
    /// Whether the health store was seen to hold this link as left.
    pub seen_in_store: bool,
    pub streak: Streak,
}

/// What has happened since the link's last answer.
#[derive(Debug, Default)]
pub(super) struct Streak {
    pub failures: u32,
    pub lost_races: u32,
    pub silent_probes: u32,
    pub gate_probes: u32,
    pub next_gate_probe: Option<Instant>,
    pub had_stale_connection: bool,
}

impl LinkState {
    pub(super) fn is_up(&self) -> bool {
        self.standing == Standing::Up
    }

    pub(super) fn is_cooling(&self, now: Instant) -> bool {
        matches!(self.standing, Standing::Left { until } if until > now)
    }

    pub(super) fn hint(&self, now: Instant) -> Option<Duration> {
        self.hint_until.filter(|until| *until > now).map(|until| until - now)
    }

    /// Returns whether the hint says anything new.
    pub(super) fn hold_off(&mut self, hint: Duration, now: Instant) -> bool {
        let until = Some(after(now, hint));
        let is_later = until > self.hint_until && !hint.is_zero();
        self.hint_until = self.hint_until.max(until);
        is_later
    }

    pub(super) fn failed_with(&self, kinds: &[FailureKind]) -> bool {
        self.last_failure.as_ref().is_some_and(|failure| kinds.contains(&failure.kind))
    }

    /// How long a probe may stay silent, if silence is what the link was left for.
    pub(super) fn probe_patience(&self) -> Option<Duration> {
        let first = (self.usual_time_to_output.unwrap_or_default() * 2).max(LEAST_PROBE_PATIENCE);
        self.failed_with(&[FailureKind::Timeout, FailureKind::LostRace])
            .then(|| first.saturating_mul(2u32.saturating_pow(self.streak.silent_probes)))
    }

    pub(super) fn remembered_failure(&self, now: Instant) -> Option<ProviderError> {
        let mut failure = self.last_failure.clone()?.with_delivery(Delivery::Skipped);
        failure.retry_after = self.hint(now);
        failure.usage = Usage::default();
        Some(failure)
    }

    pub(super) fn outage(&self, cooldown: Duration, now: Instant) -> Option<Outage> {
        let failure = self.last_failure.as_ref()?;
        let left_for = self.cooldown_left(now).map(|left| cooldown.saturating_sub(left));
        let retry_after = self.hint(now);
        (left_for.is_some() || retry_after.is_some()).then(|| Outage {
            left_for,
            retry_after,
            kind: failure.kind,
            status: failure.status,
        })
    }

    pub(super) fn snapshot(&self, label: &str, active: bool, now: Instant) -> LinkHealth {
        let status = match (self.probe, self.cooldown_left(now)) {
            (Probe::Silent | Probe::Flowing, _) => LinkStatus::Probing,
            (Probe::None, Some(cooldown)) => LinkStatus::Down { cooldown },
            (Probe::None, None) => LinkStatus::Up,
        };
        LinkHealth {
            label: label.to_owned(),
            active,
            status,
            failures_in_a_row: self.streak.failures,
            last_failure: self.last_failure.as_ref().map(|failure| failure.kind),
            retry_after: self.hint(now),
        }
    }

    fn cooldown_left(&self, now: Instant) -> Option<Duration> {
        match self.standing {
            Standing::Up => None,
            Standing::Left { until } => Some(until.saturating_duration_since(now)),
        }
    }
}
