//! What a tool knows about its call.

use std::any::Any;
use std::path::{Path, PathBuf};

use tokio_util::sync::CancellationToken;

use crate::RunContext;

/// What a tool knows about its call.
#[derive(Debug, Clone)]
pub struct ToolContext {
    pub(crate) call_id: String,
    pub(crate) idempotency_key: String,
    pub(crate) cancel: CancellationToken,
    pub(crate) working_dir: Option<PathBuf>,
    pub(crate) run: RunContext,
}

impl ToolContext {
    /// The id that the model gave the call. Vendors may reuse one in a later reply.
    pub fn call_id(&self) -> &str {
        &self.call_id
    }

    /// A key that is this call's alone, and stays the same if the call is run again after a crash.
    pub fn idempotency_key(&self) -> &str {
        &self.idempotency_key
    }

    /// Cancelled when the call is stopped, as its future is dropped. Work that the tool has handed
    /// to another task or thread should watch it.
    pub fn cancel_token(&self) -> &CancellationToken {
        &self.cancel
    }

    /// The working directory of the run's session.
    pub fn working_dir(&self) -> Option<&Path> {
        self.working_dir.as_deref()
    }

    /// The value given to [`Run::context`](crate::Run::context), if it is a `T`.
    pub fn get<T: Any>(&self) -> Option<&T> {
        self.run.get()
    }
}
