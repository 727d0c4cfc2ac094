//! Which link a call asks next.

use std::time::Duration;

use tokio::time::Instant;
use tole_provider::FailureKind;

use super::Health;
use super::link::Probe;

/// Once every link has failed this often in a row, calls wait behind one probe per link.
const FAILURES_TO_CLOSE_THE_GATE: u32 = 5;

/// How far one pass over the chain has come.
#[derive(Debug)]
pub(crate) struct Progress {
    /// The links that this pass may still ask.
    pub open: Vec<bool>,
    /// Each link's count of failed probes when the pass first met the closed gate.
    at_gate: Option<Vec<u64>>,
    /// The pass moved on for a reason that concerns only its own request.
    pub diverted: bool,
}

impl Progress {
    pub(crate) fn new(links: usize) -> Self {
        Self { open: vec![true; links], at_gate: None, diverted: false }
    }
}

#[derive(Debug, PartialEq)]
pub(crate) enum Choice {
    Ask(Ticket),
    /// Look again when health changes, or at this time.
    Wait(Option<Instant>),
    Exhausted,
}

/// Permission to ask one link. Whatever comes of it must be recorded, to free a probe's slot.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Ticket {
    pub link: usize,
    pub role: Role,
    pub(super) epoch: u64,
    pub(super) number: u64,
    /// The silence after which a probe is raced early.
    pub patience: Option<Duration>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Ordinary,
    /// The link is active but has yet to answer.
    Unproven,
    /// The primary's cooldown is over.
    PrimaryProbe,
    /// Every link is down and other calls wait for this one.
    GateProbe,
}

impl Role {
    pub(crate) fn is_probe(self) -> bool {
        matches!(self, Self::PrimaryProbe | Self::GateProbe)
    }
}

impl Health {
    /// `racing` means that the pass already has a request in flight.
    pub(crate) fn choose(&mut self, pass: &mut Progress, racing: bool, now: Instant) -> Choice {
        let gated = self.gate_is_closed(now);
        let primary = &self.links[0];
        let primary_is_due =
            self.active != 0 && primary.probe == Probe::None && !primary.is_cooling(now);
        let (link, role) = if gated {
            match self.free_probe_slot(pass, now) {
                Ok(link) => (link, Role::GateProbe),
                Err(_) if racing => return Choice::Exhausted,
                Err(choice) => return choice,
            }
        } else if primary_is_due && !racing && self.may_ask(pass, 0, now) {
            (0, Role::PrimaryProbe)
        } else {
            // A link that breaks off its streams would win the race and then lose the answer.
            let spoils_races = |link: &usize| {
                let state = &self.links[*link];
                racing && state.is_cooling(now) && state.failed_with(&[FailureKind::DroppedStream])
            };
            let Some(link) = self.candidates(pass, now).find(|link| !spoils_races(link)) else {
                return Choice::Exhausted;
            };
            let unproven = link == self.active && link != self.proven;
            (link, if unproven { Role::Unproven } else { Role::Ordinary })
        };
        pass.open[link] = false;
        let state = &mut self.links[link];
        if role.is_probe() {
            state.probe = Probe::Silent;
        }
        let patience = if role.is_probe() { state.probe_patience() } else { None };
        state.asked += 1;
        Choice::Ask(Ticket { link, role, epoch: state.epoch, number: state.asked, patience })
    }

    /// Whether a call that is still queued for the ticket's link would do better elsewhere.
    pub(crate) fn should_withdraw(&self, pass: &Progress, ticket: &Ticket, now: Instant) -> bool {
        let state = &self.links[ticket.link];
        let went_down =
            state.hint(now).is_some() || (state.epoch != ticket.epoch && !state.is_up());
        went_down && self.candidates(pass, now).any(|link| self.links[link].is_up())
    }

    /// After a request error from an unproven link, lets the pass go back to the proven one.
    pub(crate) fn allow_only_the_proven(&self, pass: &mut Progress, ticket: &Ticket) {
        for (link, open) in pass.open.iter_mut().enumerate() {
            *open &= ticket.role == Role::Unproven && link == self.proven;
        }
    }

    pub(crate) fn is_hinted(&self, link: usize, at: Instant) -> bool {
        self.links[link].hint(at).is_some()
    }

    pub(crate) fn is_proven(&self, link: usize) -> bool {
        link == self.proven
    }

    fn may_ask(&self, pass: &Progress, link: usize, now: Instant) -> bool {
        pass.open[link] && self.links[link].hint(now).is_none()
    }

    /// The links that the pass may ask, from the active one round, with those in cooldown last.
    fn candidates(&self, pass: &Progress, now: Instant) -> impl Iterator<Item = usize> {
        let round = self.round_from(self.active).filter(move |link| self.may_ask(pass, *link, now));
        let goes_first =
            move |link: &usize| *link == self.active || !self.links[*link].is_cooling(now);
        round.clone().filter(goes_first).chain(round.filter(move |link| !goes_first(link)))
    }

    pub(super) fn gate_is_closed(&self, now: Instant) -> bool {
        // A link under a hint is not asked, so its count may never get there.
        self.links.iter().all(|link| {
            let down =
                link.streak.failures >= FAILURES_TO_CLOSE_THE_GATE || link.hint(now).is_some();
            down && link.probe != Probe::Flowing
        })
    }

    fn free_probe_slot(&self, pass: &mut Progress, now: Instant) -> Result<usize, Choice> {
        let marks = self.links.iter().map(|link| link.failed_probes);
        pass.at_gate.get_or_insert_with(|| marks.collect());
        let marks = pass.at_gate.as_deref().unwrap_or_default();
        let undecided = self
            .candidates(pass, now)
            .filter(|link| self.links[*link].failed_probes == marks[*link]);

        let mut choice = Choice::Exhausted;
        let mut next_slot = None;
        for link in undecided {
            let state = &self.links[link];
            if state.probe == Probe::None {
                match state.streak.next_gate_probe.filter(|slot| *slot > now) {
                    None => return Ok(link),
                    slot => next_slot = next_slot.into_iter().chain(slot).min(),
                }
            }
            choice = Choice::Wait(next_slot);
        }
        Err(choice)
    }
}
