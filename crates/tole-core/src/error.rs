//! Why a run gave no answer.

use jiff::Timestamp;
use tole_provider::ProviderError;

use crate::{RunResult, SessionError, SessionId};

/// Why a run gave no answer.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ClientError {
    /// No provider could answer a step.
    #[error("{error}")]
    #[non_exhaustive]
    Provider {
        /// The last failure, with those of the other links.
        error: ProviderError,
        /// What the run had done until then.
        partial: Box<RunResult>,
        /// The earliest time worth trying again, if a link was unavailable and so the run parked.
        wake_at: Option<Timestamp>,
    },
    /// The run's deadline passed.
    #[error("the run did not finish within its timeout")]
    #[non_exhaustive]
    RunTimeout {
        /// What the run had done until then.
        partial: Box<RunResult>,
    },
    /// The run was cancelled. [`Run::outcome`](crate::Run::outcome) keeps the partial result.
    #[error("the run was cancelled")]
    Cancelled,
    /// The session could not be written, so the run stopped before its next side effect.
    #[error("{error}")]
    #[non_exhaustive]
    Session {
        /// What went wrong.
        error: SessionError,
        /// What the run had done until then. The session may hold less.
        partial: Box<RunResult>,
    },
    /// The run was refused before any request.
    #[error(transparent)]
    Setup(#[from] SetupError),
}

impl ClientError {
    /// What the run had done until it failed, where the error carries that.
    pub fn partial(&self) -> Option<&RunResult> {
        match self {
            Self::Provider { partial, .. }
            | Self::RunTimeout { partial }
            | Self::Session { partial, .. } => Some(partial),
            Self::Cancelled | Self::Setup(_) => None,
        }
    }
}

/// What stopped a run, apart from its partial result. See [`Outcome`](crate::Outcome).
#[derive(Debug)]
#[non_exhaustive]
pub enum Halt {
    /// No provider could answer a step.
    Provider(ProviderError),
    /// The deadline passed.
    Timeout,
    /// The run was cancelled.
    Cancelled,
    /// The session could not be written.
    Session(SessionError),
    /// The run was refused before any request, and its session is unchanged.
    Setup(SetupError),
}

impl From<SessionError> for Halt {
    fn from(error: SessionError) -> Self {
        Self::Session(error)
    }
}

impl From<SetupError> for Halt {
    fn from(error: SetupError) -> Self {
        Self::Setup(error)
    }
}

/// A mistake that is found before any request.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum SetupError {
    /// An endpoint's settings cannot work.
    #[cfg(feature = "http")]
    #[error("provider `{label}`: {error}")]
    Endpoint {
        /// The link.
        label: String,
        /// What is wrong with it.
        error: std::sync::Arc<tole_vendors::TargetError>,
    },
    /// The endpoints make no chain.
    #[error(transparent)]
    Chain(#[from] tole_failover::ChainError),
    /// A cost limit could not be enforced.
    #[error(
        "a cost limit is set, but the price of `{model}` at `{label}` is unknown; give that provider a `price`, or limit tokens instead"
    )]
    UnknownPrice {
        /// The link.
        label: String,
        /// Its model.
        model: String,
    },
    /// A cost limit is negative or not a number.
    #[error("the cost limit must be a number of US dollars, 0 or more")]
    BadCostLimit,
    /// A prompt had no content.
    #[error("the prompt is empty")]
    EmptyPrompt,
    /// A new prompt was given to a session that has not finished its last one.
    #[error("session `{0}` has not finished its last prompt; resume it first")]
    Unfinished(SessionId),
    /// A session with no prompt was resumed.
    #[error("session `{0}` holds no prompt to go on with; give it one")]
    NothingToResume(SessionId),
    /// A run had both a history and a session.
    #[error("a session is its own history; give a run one or the other")]
    HistoryWithSession,
    /// A decision was given, but no call that it could apply to waits for one.
    #[error("no tool call is waiting for that decision; resume without it")]
    NothingToDecide,
    /// A decision names a call that is not among those waiting.
    #[error("no waiting tool call has that id; these wait: {}", waiting.join(", "))]
    UnknownCall {
        /// The ids of the calls that do wait.
        waiting: Vec<String>,
    },
    /// A call waits for approval, but the toolkit lacks its tool, which has this name.
    #[error(
        "a call to `{0}` waits for approval, but there is no such tool here; resume with the tools that the session began with, or deny the call"
    )]
    MissingTool(String),
}
