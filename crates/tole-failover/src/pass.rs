//! One pass over the chain: the driver that asks, races and waits as health decides.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};

use tokio::sync::futures::Notified;
use tokio::time::{Instant, Sleep, sleep_until, timeout_at};
use tole_provider::{Attempt, Event, Events, ProviderError, WaitReason};

use crate::failures::Failures;
use crate::health::{Blame, Choice, Progress, Role, after};
use crate::race::{Activity, Claim, Lane, Racer, Track, lost_race};
use crate::{Answer, Chain, Observation};

/// The work that a pass does on each link.
pub(crate) trait Operation: Sync {
    type Output: Send;

    fn ask(
        &self,
        link: usize,
        events: &dyn Events,
    ) -> impl Future<Output = Result<Self::Output, ProviderError>> + Send;
}

enum Happening<T> {
    /// The racer at this index produced its first output.
    Output(usize),
    Ended(usize, Result<T, ProviderError>),
    /// The newest racer has been silent for too long.
    Silence,
    /// The racer at this index is still waiting for a link that has since gone down.
    Stranded(usize),
}

struct Pass<'a, T> {
    chain: &'a Chain,
    track: &'a Track<'a>,
    progress: Progress,
    /// Oldest first.
    racers: Vec<Racer<'a, T>>,
    failures: Failures,
    first_link: Option<usize>,
    /// Whether there may be a link left to race.
    can_race: bool,
    /// Wakes a racer that is queued behind its link's pacing.
    changed: Option<Pin<Box<Notified<'a>>>>,
}

pub(crate) async fn run<O: Operation>(
    chain: &Chain,
    operation: &O,
    events: &dyn Events,
) -> Result<Answer<O::Output>, ProviderError> {
    if let Some(sharing) = chain.sharing.as_ref().filter(|sharing| sharing.is_due()) {
        Box::pin(sharing.refresh(chain)).await;
    }
    let track = Track::new(chain, events);
    let mut pass = Pass::new(&track);
    let mut hedge = pin!(None);
    loop {
        let choice = pass.choose();
        let claim = match choice {
            Choice::Ask(ticket) if ticket.role != Role::PrimaryProbe => {
                Some(Claim::new(chain, ticket))
            }
            Choice::Exhausted => None,
            // Boxed, so that the healthy path does not carry its state.
            _ => Box::pin(pass.wait_for_a_turn(choice)).await,
        };
        pass.can_race = claim.is_some() && pass.progress.open.contains(&true);
        match claim {
            Some(claim) => pass.start(operation, claim),
            None if pass.racers.is_empty() => return Err(pass.failures.into_error(chain)),
            None => {}
        }
        loop {
            match poll_fn(|cx| pass.poll(hedge.as_mut(), cx)).await {
                Happening::Output(index) => {
                    pass.crown(index);
                    continue;
                }
                Happening::Ended(index, Ok(value)) => return Ok(pass.succeed(index, value)),
                Happening::Ended(index, Err(error)) => pass.fail(index, error),
                Happening::Stranded(index) => pass.withdraw(index),
                Happening::Silence => {}
            }
            if track.leader().is_none() {
                break;
            }
        }
    }
}

impl<'a, T: Send + 'a> Pass<'a, T> {
    fn new(track: &'a Track<'a>) -> Self {
        Self {
            chain: track.chain,
            track,
            progress: Progress::new(track.chain.links.len()),
            racers: Vec::with_capacity(1),
            failures: Failures::default(),
            first_link: None,
            can_race: false,
            changed: None,
        }
    }

    fn choose(&mut self) -> Choice {
        let racing = !self.racers.is_empty();
        self.chain.with_health(|health, now| health.choose(&mut self.progress, racing, now))
    }

    /// Waits at the closed gate, and settles a probe of the primary with the other processes.
    async fn wait_for_a_turn(&mut self, mut choice: Choice) -> Option<Claim<'a>> {
        let chain = self.chain;
        let mut waiting = false;
        let mut changed = None;
        let claim = loop {
            match (choice, changed.take()) {
                (Choice::Exhausted, _) => break None,
                (Choice::Ask(ticket), _) => {
                    let claim = Claim::new(chain, ticket);
                    let sharing =
                        chain.sharing.as_ref().filter(|_| ticket.role == Role::PrimaryProbe);
                    match sharing {
                        Some(sharing) if !sharing.claim_probe(chain).await => {
                            let ticket = claim.settle();
                            chain.with_health(|health, now| {
                                health.probe_taken(&ticket, &mut self.progress, now)
                            });
                        }
                        _ => break Some(claim),
                    }
                }
                // Health may have changed before this call listened, so it looks again first.
                (Choice::Wait(_), None) => {}
                (Choice::Wait(until), Some(changed)) => {
                    if !std::mem::replace(&mut waiting, true) {
                        self.track.emit(Event::Waiting { reason: WaitReason::Probe, delay: None });
                    }
                    match until {
                        Some(until) => timeout_at(until, changed).await.unwrap_or_default(),
                        None => changed.await,
                    }
                }
            }
            changed = Some(chain.changed.notified());
            choice = self.choose();
        };
        if waiting && claim.is_some() {
            self.track.emit(Event::WaitOver);
        }
        claim
    }

    fn start<O: Operation<Output = T>>(&mut self, operation: &'a O, claim: Claim<'a>) {
        let (track, link) = (self.track, claim.ticket.link);
        self.first_link.get_or_insert(link);
        track.set_activity(link, Activity::InFlight { since: Instant::now() });
        let call = Box::pin(async move {
            let label = &track.chain.links[link].label;
            let lane = Lane { track, link };
            let attempt = Attempt::new(label, &lane);
            attempt.emit(Event::Asking(label));
            let result = operation.ask(link, &attempt).await;
            attempt.finish(result)
        });
        self.racers.push(Racer { call, claim, has_output: false });
    }

    fn poll(
        &mut self,
        mut hedge: Pin<&mut Option<Sleep>>,
        cx: &mut Context<'_>,
    ) -> Poll<Happening<T>> {
        // Checked first, so that a call whose turn comes just as its link goes down is not sent.
        if let Some(index) = self.track.leader().is_none().then(|| self.stranded()).flatten() {
            return Poll::Ready(Happening::Stranded(index));
        }
        let alone = self.racers.len() == 1;
        for (index, racer) in self.racers.iter_mut().enumerate() {
            if let Poll::Ready(result) = racer.call.as_mut().poll(cx) {
                return Poll::Ready(Happening::Ended(index, result));
            }
            if self.track.leader() == Some(racer.link()) {
                hedge.set(None);
                self.changed = None;
                let is_news = !racer.has_output || !alone;
                return if is_news { Poll::Ready(Happening::Output(index)) } else { Poll::Pending };
            }
        }
        if !self.can_race {
            return Poll::Pending;
        }
        self.listen_while_queued(cx);
        let Some(due) = self.racers.last().and_then(|newest| self.hedge_time(newest)) else {
            hedge.set(None);
            return Poll::Pending;
        };
        if hedge.as_ref().as_pin_ref().is_none_or(|sleep| sleep.deadline() != due) {
            hedge.set(Some(sleep_until(due)));
        }
        hedge
            .as_pin_mut()
            .map_or(Poll::Pending, |sleep| sleep.poll(cx).map(|()| Happening::Silence))
    }

    fn hedge_time(&self, racer: &Racer<'a, T>) -> Option<Instant> {
        let Activity::InFlight { since } = self.track.activity(racer.link()) else { return None };
        let streams = self.chain.links[racer.link()].streams;
        Some(after(
            since,
            self.chain.options.hedge_after.patience(streams, racer.claim.ticket.patience)?,
        ))
    }

    fn is_queued(&self, racer: &Racer<'a, T>) -> bool {
        matches!(
            self.track.activity(racer.link()),
            Activity::Waiting { reason: WaitReason::Pacing, .. }
        )
    }

    fn listen_while_queued(&mut self, cx: &mut Context<'_>) {
        if !self.racers.iter().any(|racer| self.is_queued(racer)) {
            self.changed = None;
            return;
        }
        let chain = self.chain;
        let changed = self.changed.get_or_insert_with(|| Box::pin(chain.changed.notified()));
        if changed.as_mut().poll(cx).is_ready() {
            changed.set(chain.changed.notified());
            cx.waker().wake_by_ref();
        }
    }

    fn stranded(&self) -> Option<usize> {
        self.racers.iter().position(|racer| {
            let Activity::Waiting { reason, until } = self.track.activity(racer.link()) else {
                return false;
            };
            self.chain.with_health(|health, now| match reason {
                WaitReason::Pacing => {
                    health.should_withdraw(&self.progress, &racer.claim.ticket, now)
                }
                // The link's own retry knows only its own hint, and not one that another call got since.
                _ => until.is_some_and(|until| health.is_hinted(racer.link(), until.max(now))),
            })
        })
    }

    /// When the link's current request went out.
    fn asked_at(&self, link: usize) -> Option<Instant> {
        match self.track.activity(link) {
            Activity::InFlight { since } => Some(since),
            Activity::Idle | Activity::Waiting { .. } => None,
        }
    }

    /// Drops every racer but the one at `index`.
    fn crown(&mut self, index: usize) {
        // Those that started later were never given the time to be called silent.
        self.racers.truncate(index + 1);
        for _ in 0..index {
            let loser = self.racers.remove(0);
            let (link, error) = (loser.link(), lost_race());
            drop(loser.call);
            if self.asked_at(link).is_some() {
                let ticket = loser.claim.settle();
                self.chain.with_health(|health, now| health.lost_race(&ticket, &error, now));
            }
            self.failures.push(link, error);
        }
        if !std::mem::replace(&mut self.racers[0].has_output, true) {
            let ticket = self.racers[0].claim.ticket;
            let asked = self.asked_at(ticket.link);
            self.chain.with_health(|health, now| {
                health.first_output(&ticket, now - asked.unwrap_or(now), now)
            });
        }
    }

    fn succeed(mut self, index: usize, value: T) -> Answer<T> {
        let link = self.racers[index].link();
        self.track.take_lead(link);
        self.crown(index);
        let ticket = self.racers.remove(0).claim.settle();
        let now = self.chain.with_health(|health, now| {
            health.answered(&ticket, &self.progress, now);
            now
        });
        let (label, latency) =
            (&self.chain.links[link].label, now - self.asked_at(link).unwrap_or(now));
        self.chain.observe(Observation::Attempt { label, failure: None, latency });
        let route = self.failures.into_route(self.chain, self.first_link.unwrap_or(link), link);
        Answer { value, route }
    }

    fn fail(&mut self, index: usize, error: ProviderError) {
        let ticket = self.racers.remove(index).claim.settle();
        let blame = self.chain.blame(&error);
        self.progress.diverted |= blame == Blame::Mismatch;
        self.chain.with_health(|health, now| {
            health.failed(&ticket, &error, blame, now);
            if blame == Blame::Request {
                health.allow_only_the_proven(&mut self.progress, &ticket);
                self.failures.rejected_by = Some(ticket.link);
            }
        });
        self.failures.push(ticket.link, error);
    }

    fn withdraw(&mut self, index: usize) {
        let link = self.racers.remove(index).link();
        if let Some(error) =
            self.chain.with_health(|health, now| health.remembered_failure(link, now))
        {
            self.failures.push(link, error);
        }
        self.track.emit(Event::WaitOver);
    }
}
