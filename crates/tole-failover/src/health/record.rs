//! What attempts, and other processes, teach about the links.

use std::time::Duration;

use tokio::time::Instant;
use tole_provider::{Delivery, FailureKind, ProviderError};

use super::link::{Probe, Standing, Streak};
use super::{Health, News, Progress, Role, Ticket, after};
use crate::Outage;

const LOST_RACES_TO_LEAVE: u32 = 2;
/// The gap between probes at a closed gate doubles from the first to the last of these, so that a
/// lone caller's quick retries are not held up and a crowd sends one request a second.
const FIRST_PROBE_GAP: Duration = Duration::from_millis(10);
const LAST_PROBE_GAP: Duration = Duration::from_secs(1);

/// Whose fault a failure is.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Blame {
    /// The link's: the call moves on, and the link may be left.
    Link,
    /// This request's, on this link: the call moves on.
    Mismatch,
    /// The request's or the configuration's: the call ends.
    Request,
}

impl Health {
    pub(crate) fn first_output(&mut self, ticket: &Ticket, took: Duration, now: Instant) {
        let state = &mut self.links[ticket.link];
        state.last_output = Some(now);
        state.latest_served = state.latest_served.max(ticket.number);
        state.usual_time_to_output =
            Some(state.usual_time_to_output.map_or(took, |usual| (usual * 3 + took) / 4));
        if ticket.role.is_probe() {
            state.probe = Probe::Flowing;
        }
        if ticket.role == Role::GateProbe {
            if self.links[self.active].probe != Probe::Flowing {
                self.active = ticket.link;
            }
            self.news.push(News::Wake);
        }
    }

    pub(crate) fn answered(&mut self, ticket: &Ticket, pass: &Progress, now: Instant) {
        let link = ticket.link;
        if self.gate_is_closed(now) {
            self.news.push(News::Wake);
        }
        self.free_slot(ticket);
        let active_is_up = self.links[self.active].is_up();
        let state = &mut self.links[link];
        state.streak = Streak::default();
        // An answer that began before the link was left does not show that it is back.
        let is_stale = ticket.epoch != state.epoch && !state.is_up();
        if is_stale || (pass.diverted && link != self.active && active_is_up) {
            return;
        }
        if state.hint(now).is_none() {
            state.last_failure = None;
        }
        if !state.is_up() {
            (state.standing, state.seen_in_store) = (Standing::Up, false);
            state.epoch += 1;
            self.news.extend([News::Up(link), News::Share(link, state.outage(self.cooldown, now))]);
        }
        if link == self.active || link == 0 || !active_is_up {
            (self.active, self.proven) = (link, link);
        }
    }

    pub(crate) fn failed(
        &mut self,
        ticket: &Ticket,
        error: &ProviderError,
        blame: Blame,
        now: Instant,
    ) {
        let link = ticket.link;
        if blame == Blame::Link {
            return self.count_failure(ticket, error, false, now);
        }
        if link == self.active && blame == Blame::Request {
            self.active = self.proven;
        }
        if link == 0 || error.kind != FailureKind::Auth {
            return self.dropped(ticket, now);
        }
        // A reserve with a bad key is of no use to anyone, so it also counts towards closing the gate.
        if link == self.proven {
            self.proven = 0;
        }
        if link == self.active {
            self.active = self.proven;
        }
        self.end_in_failure(ticket, error, now);
    }

    /// The link was still silent when a link that started later produced output.
    pub(crate) fn lost_race(&mut self, ticket: &Ticket, error: &ProviderError, now: Instant) {
        let state = &mut self.links[ticket.link];
        // If it has served a later call, this one was a straggler and the link is not silent.
        if state.latest_served < ticket.number {
            state.streak.lost_races += 1;
        }
        if ticket.role.is_probe() || state.streak.lost_races >= LOST_RACES_TO_LEAVE {
            self.count_failure(ticket, error, true, now);
        }
    }

    /// The attempt ended in a way that says nothing of the link.
    pub(crate) fn dropped(&mut self, ticket: &Ticket, now: Instant) {
        self.free_slot(ticket);
        if ticket.role == Role::PrimaryProbe {
            // Claiming the probe restarted the cooldown for the other processes.
            let state = &mut self.links[0];
            if !state.is_up() && ticket.epoch == state.epoch {
                state.standing = Standing::Left { until: now };
                self.news.push(News::Share(0, state.outage(self.cooldown, now)));
            }
        }
    }

    /// Another process has claimed this cooldown's probe.
    pub(crate) fn probe_taken(&mut self, ticket: &Ticket, pass: &mut Progress, now: Instant) {
        self.free_slot(ticket);
        pass.open[ticket.link] = true;
        let state = &mut self.links[ticket.link];
        (state.standing, state.seen_in_store) =
            (Standing::Left { until: after(now, self.cooldown) }, true);
    }

    pub(crate) fn hinted(&mut self, link: usize, error: &ProviderError, now: Instant) {
        let state = &mut self.links[link];
        if error.retry_after.is_some_and(|hint| state.hold_off(hint, now)) {
            state.last_failure = Some(error.clone());
            self.news.extend([News::Share(link, state.outage(self.cooldown, now)), News::Wake]);
        }
    }

    /// Takes in what the health store holds on a link.
    pub(crate) fn adopt(&mut self, link: usize, outage: Option<Outage>, now: Instant) {
        let state = &mut self.links[link];
        if state.probe != Probe::None {
            return;
        }
        if let Some(outage) = outage {
            state.hold_off(outage.retry_after.unwrap_or_default(), now);
            let hearsay = || {
                ProviderError::new(outage.kind, "not asked, since another process got this failure")
                    .with_status(outage.status)
            };
            state.last_failure.get_or_insert_with(hearsay);
        }
        match outage.and_then(|outage| outage.left_for) {
            Some(left_for) => {
                state.seen_in_store = true;
                let until = after(now, self.cooldown.saturating_sub(left_for));
                // Old news of a link that is in use here must not push it aside.
                if !state.is_up() || state.last_output.is_none_or(|output| now - output > left_for)
                {
                    self.leave(link, until, now);
                }
            }
            // Another process found it back, so it is worth a probe here too.
            None if std::mem::take(&mut state.seen_in_store) && !state.is_up() => {
                state.standing = Standing::Left { until: now };
            }
            None => {}
        }
    }

    fn count_failure(
        &mut self,
        ticket: &Ticket,
        error: &ProviderError,
        must_leave: bool,
        now: Instant,
    ) {
        let link = ticket.link;
        let state = &mut self.links[link];
        let is_fresh = ticket.epoch == state.epoch;
        if !is_fresh && state.is_up() {
            return self.free_slot(ticket);
        }
        let is_excused = error.delivery == Delivery::StaleConnection
            && !std::mem::replace(&mut state.streak.had_stale_connection, true);
        self.end_in_failure(ticket, error, now);

        let state = &self.links[link];
        let has_had_enough =
            must_leave || !state.is_up() || state.streak.failures >= self.leave_after;
        if is_excused {
            self.dropped(ticket, now);
        } else if is_fresh && has_had_enough {
            self.leave(link, after(now, self.cooldown), now);
            self.news.push(News::Share(link, self.links[link].outage(self.cooldown, now)));
        }
    }

    fn end_in_failure(&mut self, ticket: &Ticket, error: &ProviderError, now: Instant) {
        self.free_slot(ticket);
        let state = &mut self.links[ticket.link];
        state.last_failure = Some(error.clone());
        let streak = &mut state.streak;
        streak.failures = streak.failures.saturating_add(1);
        if ticket.role.is_probe() {
            state.failed_probes += 1;
            streak.silent_probes += u32::from(error.kind == FailureKind::LostRace);
        }
        if ticket.role == Role::GateProbe {
            let gap = FIRST_PROBE_GAP.saturating_mul(2u32.saturating_pow(streak.gate_probes));
            streak.next_gate_probe = Some(now + gap.min(LAST_PROBE_GAP));
            streak.gate_probes = streak.gate_probes.saturating_add(1);
        }
    }

    fn leave(&mut self, link: usize, until: Instant, now: Instant) {
        let state = &mut self.links[link];
        let was_up = state.is_up();
        state.standing = Standing::Left { until };
        if was_up {
            state.epoch += 1;
            let kind =
                state.last_failure.as_ref().map_or(FailureKind::Server, |failure| failure.kind);
            self.news.extend([News::Down(link, kind), News::Wake]);
            if self.links.iter().all(|link| !link.is_up()) {
                self.news.push(News::AllDown);
            }
        }
        if link == self.active {
            let rested =
                self.round_from(link).skip(1).find(|next| !self.links[*next].is_cooling(now));
            self.active = rested.unwrap_or(self.proven);
        }
    }

    fn free_slot(&mut self, ticket: &Ticket) {
        if ticket.role.is_probe() {
            self.links[ticket.link].probe = Probe::None;
            self.news.push(News::Wake);
        }
    }
}
