//! The chain: its links, their shared health, and the way to run any operation over them.

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;
use tole_provider::{Events, FailureKind, IgnoreEvents, Origin, ProviderError, Route};

use crate::health::{Blame, Health, News};
use crate::pass::{self, Operation};
use crate::shared::Sharing;
use crate::{ChainOptions, LinkHealth, Observation};

/// An ordered list of links and their health, for operations that are not a
/// [`Provider`](tole_provider::Provider).
///
/// ```
/// use tole_failover::{Chain, ChainOptions, provider::ProviderError};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let chain = Chain::new(["primary", "reserve"], ChainOptions::default())?;
/// let ask = |link| async move {
///     if link == 0 { Err(ProviderError::from_status(503, "overloaded")) } else { Ok("hi") }
/// };
/// assert_eq!(chain.run(ask).await?.route.unwrap().failover.unwrap().from, "primary");
/// // The reserve stays active, so the next call does not touch the primary.
/// assert_eq!(chain.run(ask).await?.route.unwrap().failover, None);
/// # Ok(())
/// # }
/// ```
#[derive(Debug)]
pub struct Chain {
    pub(crate) links: Vec<LinkFacts>,
    pub(crate) options: ChainOptions,
    pub(crate) changed: Notify,
    pub(crate) sharing: Option<Sharing>,
    health: Mutex<Health>,
}

#[derive(Debug)]
pub(crate) struct LinkFacts {
    pub label: String,
    pub origin: Origin,
    pub streams: bool,
}

/// An operation's result and the way it came.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Answer<T> {
    /// What the operation returned.
    pub value: T,
    /// Which link answered. `None` for a chain of one.
    pub route: Option<Route>,
}

/// Why a list of links is no chain.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ChainError {
    /// There was no link.
    #[error("a chain needs at least one link")]
    Empty,
    /// Two links had the same label.
    #[error(
        "two links are labelled `{0}`; give each its own label so that reports can tell them apart"
    )]
    DuplicateLabel(String),
}

impl Chain {
    /// A chain with these labels, primary first. A health store knows the links by their labels.
    ///
    /// # Errors
    /// If there is no label, or one stands twice.
    pub fn new(
        labels: impl IntoIterator<Item = impl Into<String>>,
        options: ChainOptions,
    ) -> Result<Self, ChainError> {
        let facts =
            |label: String| LinkFacts { origin: Origin::new(&label), label, streams: false };
        Self::of(labels.into_iter().map(|label| facts(label.into())).collect(), options)
    }

    pub(crate) fn of(links: Vec<LinkFacts>, options: ChainOptions) -> Result<Self, ChainError> {
        if links.is_empty() {
            return Err(ChainError::Empty);
        }
        for (index, link) in links.iter().enumerate() {
            if links[..index].iter().any(|earlier| earlier.label == link.label) {
                return Err(ChainError::DuplicateLabel(link.label.clone()));
            }
        }
        let health = Health::new(links.len(), options.retry_primary_after, options.leave_after);
        let sharing = options.health_store.clone().map(Sharing::new);
        Ok(Self { links, options, changed: Notify::new(), sharing, health: Mutex::new(health) })
    }

    /// Makes one pass over the chain, calling `operation` with the index of each link to ask.
    ///
    /// An operation is silent until it returns, so it is raced only under
    /// [`HedgeAfter::Silence`](crate::HedgeAfter::Silence) or as a probe. For more passes, call this from
    /// [`RetryPolicy::run`](tole_retry::RetryPolicy::run).
    ///
    /// # Errors
    /// The last link's failure, with the earlier ones in [`Failure::earlier`](tole_provider::Failure::earlier).
    pub async fn run<T, F>(
        &self,
        operation: impl Fn(usize) -> F + Sync,
    ) -> Result<Answer<T>, ProviderError>
    where
        T: Send,
        F: Future<Output = Result<T, ProviderError>> + Send,
    {
        pass::run(self, &Plain(operation), &IgnoreEvents).await
    }

    /// Each link's health, in chain order.
    pub fn health(&self) -> Vec<LinkHealth> {
        let (health, now) = (self.health.lock(), Instant::now());
        self.links
            .iter()
            .enumerate()
            .map(|(index, link)| health.snapshot(index, &link.label, now))
            .collect()
    }

    pub(crate) fn blame(&self, error: &ProviderError) -> Blame {
        match error.kind {
            _ if self.options.classifier.is_unavailable(error) => Blame::Link,
            kind if !self.options.fails_over_on(kind) => Blame::Request,
            FailureKind::Quota | FailureKind::Auth => Blame::Link,
            _ => Blame::Mismatch,
        }
    }

    /// Reads or changes health. Callbacks run after the lock is released, so they may call back in.
    pub(crate) fn with_health<R>(&self, change: impl FnOnce(&mut Health, Instant) -> R) -> R {
        let mut health = self.health.lock();
        let result = change(&mut health, Instant::now());
        let news = health.take_news();
        drop(health);
        news.into_iter().for_each(|news| self.announce(news));
        result
    }

    pub(crate) fn observe(&self, observation: Observation<'_>) {
        if let Some(observer) = &self.options.observer {
            observer(&observation);
        }
    }

    fn announce(&self, news: News) {
        match news {
            News::Down(link, failure) => {
                self.observe(Observation::LinkDown { label: &self.links[link].label, failure });
            }
            News::Up(link) => self.observe(Observation::LinkUp { label: &self.links[link].label }),
            News::AllDown => self.observe(Observation::AllDown),
            News::Share(link, outage) => {
                if let Some(sharing) = &self.sharing {
                    sharing.publish(&self.links[link].origin, outage);
                }
            }
            News::Wake => self.changed.notify_waiters(),
        }
    }
}

struct Plain<C>(C);

impl<T, F, C> Operation for Plain<C>
where
    T: Send,
    F: Future<Output = Result<T, ProviderError>> + Send,
    C: Fn(usize) -> F + Sync,
{
    type Output = T;

    fn ask(
        &self,
        link: usize,
        _: &dyn Events,
    ) -> impl Future<Output = Result<T, ProviderError>> + Send {
        (self.0)(link)
    }
}
