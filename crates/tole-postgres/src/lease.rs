//! The right to write a session, and keeping it alive.

use std::collections::HashMap;
use std::sync::Weak;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep};
use tole_core::{CancellationToken, SessionId};

use crate::connection::{persist, retry_pause, seconds};
use crate::store::Shared;
use crate::{DatabaseError, PostgresStore};

/// Long enough for every holder to reconnect and renew after an outage.
const LONGEST_GRACE: Duration = Duration::from_secs(10);
/// A lease that cannot be released lapses by itself.
const RELEASE_PATIENCE: Duration = Duration::from_secs(5);

/// One session's lease. Dropping it releases it in the background.
pub(crate) struct Lease {
    pub store: PostgresStore,
    pub id: SessionId,
    pub token: i64,
    /// Cancelled when a renewal finds that the session has been taken over.
    pub lost: CancellationToken,
}

/// When a worker should next take a session that is released.
pub(crate) enum Schedule {
    AsLogged,
    Never,
    AfterProblem { delay: Duration, problem: String },
}

impl Lease {
    pub(crate) fn new(store: &PostgresStore, id: SessionId, token: i64) -> Self {
        let lost = CancellationToken::new();
        store.0.leases.held.lock().insert(token, (id.clone(), lost.clone()));
        Self { store: store.clone(), id, token, lost }
    }

    pub(crate) async fn release(&self, schedule: Schedule) {
        if self.stop_renewing() {
            release(&self.store, &self.id, self.token, schedule).await;
        }
    }

    fn stop_renewing(&self) -> bool {
        self.store.0.leases.held.lock().remove(&self.token).is_some()
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if self.stop_renewing() {
            let (store, id, token) = (self.store.clone(), self.id.clone(), self.token);
            self.store.in_background(async move {
                release(&store, &id, token, Schedule::AsLogged).await
            });
        }
    }
}

async fn release(store: &PostgresStore, id: &SessionId, token: i64, schedule: Schedule) {
    let (reschedule, due_in, problem) = match schedule {
        Schedule::AsLogged => (false, None, None),
        Schedule::Never => (true, None, None),
        // A problem may quote a damaged line, and `text` cannot hold a NUL.
        Schedule::AfterProblem { delay, problem } => {
            (true, Some(seconds(delay)), Some(problem.replace('\0', "")))
        }
    };
    let released = persist(RELEASE_PATIENCE, || async {
        let sql = "SELECT tole.release($1, $2, $3, $4, $5)";
        store.0.pool.query(sql, &[&id.as_str(), &token, &reschedule, &due_in, &problem]).await
    });
    if let Err(error) = released.await {
        tracing::warn!(session = %id, %error, "cannot release the session; its lease will lapse");
    }
}

/// All the leases of one store, which one statement renews.
pub(crate) struct Leases {
    length: Duration,
    held: Mutex<HashMap<i64, (SessionId, CancellationToken)>>,
    contact: Mutex<Contact>,
}

struct Contact {
    renewed: Instant,
    grace_ends: Instant,
}

impl Leases {
    pub(crate) fn new(length: Duration) -> Self {
        let contact = Contact { renewed: Instant::now(), grace_ends: Instant::now() };
        Self { length, held: Mutex::default(), contact: Mutex::new(contact) }
    }

    pub(crate) fn renewal_interval(&self) -> Duration {
        self.length / 3
    }

    /// Whether a lapsed lease means that its holder is gone. Just after an outage or a freeze it does
    /// not: the holder, which may be this very process, has had no chance to renew.
    pub(crate) fn may_take_over(&self) -> bool {
        let contact = self.contact.lock();
        contact.renewed.elapsed() < self.length && contact.grace_ends <= Instant::now()
    }

    pub(crate) fn note_outage(&self) {
        self.contact.lock().grace_ends = Instant::now() + self.length.min(LONGEST_GRACE);
    }

    /// Renews the store's leases for as long as the store lives.
    pub(crate) async fn keep(store: Weak<Shared>) {
        let mut failures = 0;
        while let Some(shared) = store.upgrade() {
            let (leases, began) = (&shared.leases, Instant::now());
            let pause = match leases.renew(&shared).await {
                Ok(()) => {
                    let before = std::mem::replace(&mut leases.contact.lock().renewed, began);
                    if before.elapsed() >= leases.length {
                        leases.note_outage();
                    }
                    failures = 0;
                    leases.renewal_interval().saturating_sub(began.elapsed())
                }
                Err(error) => {
                    tracing::debug!(%error, "cannot renew leases");
                    leases.note_outage();
                    failures += 1;
                    retry_pause(failures).min(leases.renewal_interval())
                }
            };
            drop(shared);
            sleep(pause).await;
        }
    }

    async fn renew(&self, shared: &Shared) -> Result<(), DatabaseError> {
        let mut unconfirmed = self.held.lock().clone();
        if unconfirmed.is_empty() {
            return Ok(());
        }
        let (tokens, ids): (Vec<i64>, Vec<&str>) =
            unconfirmed.iter().map(|(token, (id, _))| (*token, id.as_str())).unzip();
        let sql = "SELECT tole.renew($1, $2, $3)";
        for row in shared.urgent.query(sql, &[&ids, &tokens, &seconds(self.length)]).await? {
            unconfirmed.remove(&row.get(0));
        }
        unconfirmed.values().for_each(|(_, lost)| lost.cancel());
        Ok(())
    }
}
