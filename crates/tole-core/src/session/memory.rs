//! Sessions that last as long as the process.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tole_provider::async_trait;

use crate::{Batch, IfMissing, SessionError, SessionId, SessionStore, SessionWriter};

/// Keeps sessions in memory. Clones share them.
#[derive(Debug, Clone, Default)]
pub struct MemoryStore(Arc<Mutex<Logs>>);

#[derive(Debug, Default)]
struct Logs {
    by_id: HashMap<SessionId, Kept>,
    writes: u64,
}

#[derive(Debug, Default)]
struct Kept {
    lines: Vec<u8>,
    has_writer: bool,
    last_write: u64,
}

impl MemoryStore {
    /// An empty store.
    pub fn new() -> Self {
        Self::default()
    }
}

#[async_trait]
impl SessionStore for MemoryStore {
    async fn open(
        &self,
        id: &SessionId,
        if_missing: IfMissing,
    ) -> Result<(Box<dyn SessionWriter>, Vec<u8>), SessionError> {
        let mut logs = self.0.lock();
        if if_missing == IfMissing::Fail && !logs.by_id.contains_key(id) {
            return Err(SessionError::NotFound(id.clone()));
        }
        let kept = logs.by_id.entry(id.clone()).or_default();
        if std::mem::replace(&mut kept.has_writer, true) {
            return Err(SessionError::Busy(id.clone()));
        }
        Ok((Box::new(MemoryWriter { store: self.clone(), id: id.clone() }), kept.lines.clone()))
    }

    async fn read(&self, id: &SessionId) -> Result<Vec<u8>, SessionError> {
        let lines = self.0.lock().by_id.get(id).map(|kept| kept.lines.clone());
        lines.ok_or_else(|| SessionError::NotFound(id.clone()))
    }

    async fn has_writer(&self, id: &SessionId) -> Result<bool, SessionError> {
        Ok(self.0.lock().by_id.get(id).is_some_and(|kept| kept.has_writer))
    }

    async fn list(&self, limit: usize) -> Result<Vec<SessionId>, SessionError> {
        let logs = self.0.lock();
        let mut all: Vec<_> = logs.by_id.iter().collect();
        all.sort_by_key(|(_, kept)| std::cmp::Reverse(kept.last_write));
        Ok(all.into_iter().take(limit).map(|(id, _)| id.clone()).collect())
    }
}

struct MemoryWriter {
    store: MemoryStore,
    id: SessionId,
}

#[async_trait]
impl SessionWriter for MemoryWriter {
    async fn append(&mut self, batch: Batch<'_>) -> Result<(), SessionError> {
        let Logs { by_id, writes } = &mut *self.store.0.lock();
        let kept = by_id.entry(self.id.clone()).or_default();
        kept.lines.extend_from_slice(batch.lines);
        *writes += 1;
        kept.last_write = *writes;
        Ok(())
    }
}

impl Drop for MemoryWriter {
    fn drop(&mut self) {
        if let Some(kept) = self.store.0.lock().by_id.get_mut(&self.id) {
            kept.has_writer = false;
        }
    }
}
