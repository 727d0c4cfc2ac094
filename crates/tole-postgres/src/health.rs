//! The links' health, on the database's clock.

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::value::{Error, StrDeserializer};
use tokio::time::Instant;
use tole_core::failover::{HealthStore, Outage};
use tole_core::provider::Origin;
use tole_core::{FailureKind, async_trait};

use crate::connection::{persist, seconds};
use crate::{DatabaseError, PostgresStore};

/// Older news is more likely to mislead than to help.
const SAVE_PATIENCE: Duration = Duration::from_secs(5);

const LOAD: &str = "
    SELECT extract(epoch FROM now() - left_at)::float8, extract(epoch FROM retry_at - now())::float8,
        kind, status
    FROM tole.links WHERE origin = $1 AND (left_at IS NOT NULL OR retry_at > now())";

const SAVE: &str = "
    INSERT INTO tole.links VALUES ($1, tole.from_now($2), tole.from_now($3), $4, $5)
    ON CONFLICT (origin) DO UPDATE SET left_at = excluded.left_at, retry_at = excluded.retry_at,
        kind = excluded.kind, status = excluded.status";

const CLAIM_PROBE: &str = "
    WITH won AS (
        UPDATE tole.links SET left_at = now() WHERE origin = $1 AND left_at <= tole.from_now($2)
        RETURNING 1
    )
    SELECT EXISTS (SELECT FROM won)
        OR NOT EXISTS (SELECT FROM tole.links WHERE origin = $1 AND left_at IS NOT NULL)";

/// The latest unsaved news of each link, with its time. `None` while no task is saving.
#[derive(Default)]
pub(crate) struct Unsaved(Mutex<Option<News>>);

type News = HashMap<Origin, (Option<Outage>, Instant)>;

impl Unsaved {
    fn take(&self) -> Option<News> {
        let mut unsaved = self.0.lock();
        unsaved.take_if(|news| news.is_empty());
        unsaved.as_mut().map(std::mem::take)
    }
}

impl PostgresStore {
    async fn save_all(self) {
        while let Some(news) = self.0.unsaved.take() {
            for (link, (outage, told)) in news {
                if let Err(error) = persist(SAVE_PATIENCE, || self.write(&link, outage, told)).await
                {
                    tracing::debug!(%error, "cannot share a link's health");
                }
            }
        }
    }

    async fn write(
        &self,
        link: &Origin,
        outage: Option<Outage>,
        told: Instant,
    ) -> Result<(), DatabaseError> {
        let (pool, link, age) = (&self.0.urgent, link.as_str(), seconds(told.elapsed()));
        let Some(outage) = outage else {
            return pool
                .query("DELETE FROM tole.links WHERE origin = $1", &[&link])
                .await
                .map(drop);
        };
        let left = outage.left_for.map(|time| -seconds(time) - age);
        let retry = outage.retry_after.map(|time| seconds(time) - age);
        let (kind, status) = (outage.kind.as_str(), i32::from(outage.status));
        pool.query(SAVE, &[&link, &left, &retry, &kind, &status]).await.map(drop)
    }
}

#[async_trait]
impl HealthStore for PostgresStore {
    async fn load(&self, link: &Origin) -> Option<Outage> {
        let row = self.0.urgent.query(LOAD, &[&link.as_str()]).await.ok()?.pop()?;
        let span = |column| row.get::<_, Option<f64>>(column).map(Duration::try_from_secs_f64);
        Some(Outage {
            left_for: span(0).map(Result::unwrap_or_default),
            retry_after: span(1).and_then(Result::ok),
            kind: FailureKind::deserialize(StrDeserializer::<Error>::new(row.get(2))).ok()?,
            status: row.get::<_, i32>(3).try_into().ok()?,
        })
    }

    fn save(&self, link: &Origin, outage: Option<Outage>) {
        let mut unsaved = self.0.unsaved.0.lock();
        let is_saving = unsaved.is_some();
        unsaved.get_or_insert_default().insert(link.clone(), (outage, Instant::now()));
        drop(unsaved);
        if !is_saving {
            self.in_background(self.clone().save_all());
        }
    }

    async fn claim_probe(&self, link: &Origin, cooldown: Duration) -> bool {
        let claim =
            self.0.urgent.query_one(CLAIM_PROBE, &[&link.as_str(), &-seconds(cooldown)]).await;
        claim.map_or(true, |row| row.get(0))
    }
}
