//! When a chain talks to its health store.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, timeout};
use tole_provider::Origin;

use super::{HealthStore, Outage};
use crate::Chain;

const REFRESH_EVERY: Duration = Duration::from_secs(1);
/// A store that is slower than this costs more than it saves.
const PATIENCE: Duration = Duration::from_millis(500);

#[derive(Debug)]
pub(crate) struct Sharing {
    store: Arc<dyn HealthStore>,
    /// `None` until the first reading is in.
    next_refresh: Mutex<Option<Instant>>,
    /// Makes the first calls wait for the first reading instead of all rediscovering an outage.
    reading: tokio::sync::Mutex<()>,
}

impl Sharing {
    pub(crate) fn new(store: Arc<dyn HealthStore>) -> Self {
        Self { store, next_refresh: Mutex::new(None), reading: tokio::sync::Mutex::new(()) }
    }

    pub(crate) fn is_due(&self) -> bool {
        self.next_refresh.lock().is_none_or(|due| due <= Instant::now())
    }

    pub(crate) async fn refresh(&self, chain: &Chain) {
        let _reading = self.reading.lock().await;
        if !self.is_due() {
            return;
        }
        if self.next_refresh.lock().is_some() {
            self.postpone();
        }
        let read_all = async {
            for (index, link) in chain.links.iter().enumerate() {
                let outage = self.store.load(&link.origin).await;
                chain.with_health(|health, now| health.adopt(index, outage, now));
            }
        };
        timeout(PATIENCE, read_all).await.unwrap_or_default();
        self.postpone();
    }

    pub(crate) fn publish(&self, link: &Origin, outage: Option<Outage>) {
        // The store may save in the background, and reading it at once would bring back old news.
        self.postpone();
        self.store.save(link, outage);
    }

    pub(crate) async fn claim_probe(&self, chain: &Chain) -> bool {
        let claim =
            self.store.claim_probe(&chain.links[0].origin, chain.options.retry_primary_after);
        timeout(PATIENCE, claim).await.unwrap_or(true)
    }

    fn postpone(&self) {
        *self.next_refresh.lock() = Some(Instant::now() + REFRESH_EVERY);
    }
}
