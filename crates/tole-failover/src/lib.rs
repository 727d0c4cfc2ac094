#![doc = include_str!("../README.md")]
#![cfg_attr(docsrs, feature(doc_cfg))]

mod chain;
mod failures;
mod health;
mod observe;
mod options;
mod pacing;
mod pass;
mod provider_chain;
mod race;
mod shared;

pub use chain::{Answer, Chain, ChainError};
pub use observe::{LinkHealth, LinkStatus, Observation, Observer};
pub use options::{ChainOptions, FailOverOn, HedgeAfter};
pub use pacing::{PacedProvider, Pacing};
pub use provider_chain::{FailoverProvider, Link};
#[cfg(feature = "store-contract")]
pub use shared::check_health_store;
pub use shared::{FileHealthStore, HealthStore, Outage};
pub use tole_provider as provider;
pub use tole_retry::Classifier;
