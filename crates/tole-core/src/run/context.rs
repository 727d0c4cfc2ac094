//! The caller's own value, on its way to tools and hooks.

use std::any::Any;
use std::sync::Arc;

/// Carries the value given to [`Run::context`](crate::Run::context). Neither the model nor the log sees it.
#[derive(Debug, Clone, Default)]
pub struct RunContext(pub(crate) Option<Arc<dyn Any + Send + Sync>>);

impl RunContext {
    /// The value, if it is a `T`.
    pub fn get<T: Any>(&self) -> Option<&T> {
        self.0.as_deref()?.downcast_ref()
    }
}
