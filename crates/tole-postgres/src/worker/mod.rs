//! Takes missions from the queue and runs them.

mod event;
mod mission;
mod queue;
mod rejections;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::sleep;
use tole_core::{CancellationToken, Client, Run, SessionId, Toolkit};

pub use event::WorkerEvent;
use rejections::Rejections;

use crate::connection::retry_pause;
use crate::{DatabaseError, PostgresError, PostgresStore};

/// A mission that is due but was not claimed is being taken by another worker, or is in its grace.
const SHORTEST_NAP: Duration = Duration::from_millis(50);
/// No notice says that another worker has finished the last mission.
const IDLE_CHECK: Duration = Duration::from_millis(250);

/// How a [`Worker`] runs. Write it as a literal with `..Default::default()`.
#[derive(Debug, Clone)]
pub struct WorkerOptions {
    /// The most missions at once; 16 by default.
    pub concurrency: usize,
    /// Return once no mission is queued, parked or under way, on any worker. Those that wait for a
    /// person or have been set aside do not count.
    pub until_idle: bool,
    /// Stops gently: nothing more is claimed or started, running tools finish, and each mission goes
    /// back to the queue.
    pub drain: CancellationToken,
    /// How long a drain waits for a model call that is under way before it drops it; 10 s by default.
    pub drain_patience: Duration,
    /// Stops at once. Missions go back to the queue, and the outcome of a running tool is unknown.
    pub cancel: CancellationToken,
    /// When a mission that this worker could not run is offered again; after 5 minutes by default.
    pub retry_set_aside_after: Duration,
}

impl Default for WorkerOptions {
    fn default() -> Self {
        Self {
            concurrency: 16,
            until_idle: false,
            drain: CancellationToken::new(),
            drain_patience: Duration::from_secs(10),
            cancel: CancellationToken::new(),
            retry_set_aside_after: Duration::from_secs(300),
        }
    }
}

impl WorkerOptions {
    fn is_stopping(&self) -> bool {
        self.drain.is_cancelled() || self.cancel.is_cancelled()
    }
}

/// Runs queued, parked and abandoned missions with its own providers, keys and tools.
///
/// The [crate documentation](crate) has an example.
#[must_use = "a worker does nothing until it is run"]
pub struct Worker {
    store: PostgresStore,
    client: Client,
    toolkit: Toolkit,
    listener: Option<Box<dyn Fn(WorkerEvent) + Send + Sync>>,
    prepare: Option<Prepare>,
    rejections: Rejections,
}

type Prepare = Box<dyn Fn(&SessionId, Run) -> Run + Send + Sync>;

impl Worker {
    /// A worker. To share link health with the fleet, give `client` the store as its `health_store`.
    pub fn new(store: PostgresStore, client: Client, toolkit: Toolkit) -> Self {
        Self {
            store,
            client,
            toolkit,
            listener: None,
            prepare: None,
            rejections: Rejections::default(),
        }
    }

    /// Calls `listener` with each event, inside the worker, so it must not block.
    pub fn on_event(mut self, listener: impl Fn(WorkerEvent) + Send + Sync + 'static) -> Self {
        self.listener = Some(Box::new(listener));
        self
    }

    /// Lets `prepare` give each run a context, a timeout, an approver or a listener before it starts.
    /// Its `cancel` and `drain` tokens are the worker's to set.
    pub fn prepare(
        mut self,
        prepare: impl Fn(&SessionId, Run) -> Run + Send + Sync + 'static,
    ) -> Self {
        self.prepare = Some(Box::new(prepare));
        self
    }

    /// Works until it is drained, cancelled or, if the options say so, idle. It waits out any outage
    /// of the database.
    ///
    /// # Errors
    /// If the client or the options hold a mistake. If the database refuses claims for a reason that
    /// will not pass, such as a missing right, or a provider rejects the key for three missions in a row,
    /// the worker drains and returns that.
    pub async fn run(self, mut options: WorkerOptions) -> Result<(), PostgresError> {
        self.client.check()?;
        if options.concurrency == 0 {
            return Err(PostgresError::Option("concurrency must be 1 or more"));
        }
        options.drain = options.drain.child_token();
        let (worker, bell, mut missions) = (Arc::new(self), Notify::new(), JoinSet::new());
        let claimed = tokio::select! {
            claimed = worker.keep_claiming(&options, &bell, &mut missions) => claimed,
            () = queue::listen(&worker.store, &bell) => Ok(()),
            () = give_up_claiming(&options) => Ok(()),
        };
        options.drain.cancel();
        while missions.join_next().await.is_some() {}
        worker.store.flush().await;
        if let Some(error) = worker.rejections.last_straw() {
            return Err(PostgresError::KeyRejected(error));
        }
        claimed.map_err(|cause| {
            let action = format!("claim missions at {}", worker.store.0.target.name());
            PostgresError::database(action, cause)
        })
    }

    async fn keep_claiming(
        self: &Arc<Self>,
        options: &WorkerOptions,
        bell: &Notify,
        missions: &mut JoinSet<()>,
    ) -> Result<(), DatabaseError> {
        let mut failures = 0;
        while !options.is_stopping() {
            while missions.try_join_next().is_some() {}
            let nap = match self.fill_up(options, missions).await {
                Ok(nap) => {
                    if std::mem::take(&mut failures) > 0 {
                        self.report(WorkerEvent::DatabaseBack);
                    }
                    let Some(nap) = nap else { break };
                    nap
                }
                Err(error) if error.is_transient() => {
                    self.store.0.leases.note_outage();
                    if failures == 0 {
                        self.report(WorkerEvent::DatabaseDown { error });
                    }
                    failures += 1;
                    retry_pause(failures)
                }
                Err(error) => return Err(error),
            };
            tokio::select! {
                () = sleep(nap) => {}
                () = bell.notified(), if missions.len() < options.concurrency => {}
                Some(_) = missions.join_next() => {}
                () = options.drain.cancelled() => {}
                () = options.cancel.cancelled() => {}
            }
        }
        Ok(())
    }

    /// Claims what there is room for, and returns how long nothing more is expected. `None` ends the work.
    async fn fill_up(
        self: &Arc<Self>,
        options: &WorkerOptions,
        missions: &mut JoinSet<()>,
    ) -> Result<Option<Duration>, DatabaseError> {
        let usual = self.store.0.leases.renewal_interval();
        if missions.len() < options.concurrency {
            for lease in queue::claim(&self.store, options.concurrency - missions.len()).await? {
                missions.spawn(Arc::clone(self).attend(lease, options.clone()));
            }
        }
        if missions.len() == options.concurrency {
            return Ok(Some(usual));
        }
        let outlook = queue::outlook(&self.store).await?;
        let awaits_the_others = options.until_idle && missions.is_empty();
        if awaits_the_others && !outlook.any_left {
            return Ok(None);
        }
        let longest = if awaits_the_others { usual.min(IDLE_CHECK) } else { usual };
        Ok(Some(outlook.next_in.map_or(longest, |next| next.max(SHORTEST_NAP).min(longest))))
    }

    fn report(&self, event: WorkerEvent) {
        if let Some(listener) = &self.listener {
            listener(event);
        }
    }
}

/// A claim that is under way is heard out, or its missions would wait for their leases to lapse. This
/// bounds the wait for one that the database does not answer.
async fn give_up_claiming(options: &WorkerOptions) {
    tokio::select! {
        () = options.drain.cancelled() => {}
        () = options.cancel.cancelled() => {}
    }
    sleep(mission::LAST_WRITES).await;
}

impl std::fmt::Debug for Worker {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Worker").field("store", &self.store).finish_non_exhaustive()
    }
}
