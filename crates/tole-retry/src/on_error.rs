//! The caller's last word on a failed attempt.

use std::sync::Arc;

use tole_provider::ProviderError;

/// Decides on each failed attempt, the final one included. It cannot raise the number of retries.
///
/// ```
/// use std::sync::Arc;
/// use tole_retry::{ErrorInfo, ErrorTier, OnErrorFn};
///
/// let never_wait_out_a_429: OnErrorFn = Arc::new(|info: &ErrorInfo| {
///     if info.retryable && info.status != 429 { ErrorTier::Retry } else { ErrorTier::Fail }
/// });
/// ```
pub type OnErrorFn = Arc<dyn Fn(&ErrorInfo) -> ErrorTier + Send + Sync>;

/// What to do about a failed attempt.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorTier {
    /// Try again, if a retry is left and the wait is worth it.
    Retry,
    /// Fail the call now.
    Fail,
}

/// A failed attempt as an [`OnErrorFn`] sees it.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct ErrorInfo {
    /// `LLM 503` for a failure with a status, otherwise the transport's message.
    pub error: String,
    /// The HTTP status, or 0 if there is none.
    pub status: u16,
    /// The attempt's number, from 0.
    pub attempt: u32,
    /// Whether the failure is retried by default.
    pub retryable: bool,
    /// The typed failure.
    pub failure: ProviderError,
}

impl ErrorInfo {
    pub(crate) fn new(failure: &ProviderError, attempt: u32, retryable: bool) -> Self {
        let error = match failure.status {
            0 => failure.message.clone(),
            status => format!("LLM {status}"),
        };
        Self { error, status: failure.status, attempt, retryable, failure: failure.clone() }
    }
}
