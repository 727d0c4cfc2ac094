//! Health that processes share.

#[cfg(feature = "store-contract")]
mod contract;
mod file;
mod sharing;

use std::time::Duration;

#[cfg(feature = "store-contract")]
pub use contract::check_health_store;
pub use file::FileHealthStore;
pub(crate) use sharing::Sharing;
use tole_provider::{FailureKind, Origin, async_trait};

/// What one process tells the others about a link that is not well.
///
/// Times are relative to the moment of the call, so that a store can use its own clock.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Outage {
    /// The time since the link last failed or was claimed for a probe. `None` if it was not left
    /// and is only under a hint.
    pub left_for: Option<Duration>,
    /// What remains of its retry hint.
    pub retry_after: Option<Duration>,
    /// Its latest failure.
    pub kind: FailureKind,
    /// That failure's status.
    pub status: u16,
}

/// A place where processes share their links' health.
///
/// What it holds is only a hint, so nothing here fails: a store that is missing, damaged or out of
/// reach acts as an empty one. A chain reads it at most once a second.
#[async_trait]
pub trait HealthStore: Send + Sync + std::fmt::Debug {
    /// What is known of the link, or `None` if nothing speaks against it.
    async fn load(&self, link: &Origin) -> Option<Outage>;

    /// Replaces what is known of the link. It is called inside model calls and from destructors, so
    /// anything slow must go on in the background, in order.
    fn save(&self, link: &Origin, outage: Option<Outage>);

    /// Returns whether the caller may probe the link: yes if it is not left, or has been for at
    /// least `cooldown`. In that last case `left_for` restarts atomically, so only one caller wins.
    async fn claim_probe(&self, link: &Origin, cooldown: Duration) -> bool;
}
