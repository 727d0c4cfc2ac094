//! Exit codes, and the failures that come before or beside a run.

use std::fmt::Display;
use std::process::ExitCode;

use clap::error::{ContextKind, ContextValue};
use serde::Serialize;
use tole_core::{PendingCall, SessionError, SessionId, Status, Timestamp, UsageReport};

use crate::config::may_hold_credentials;
use crate::view::{self, paint};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Exit {
    Done = 0,
    Failed = 1,
    Invalid = 2,
    Incomplete = 3,
    Suspended = 4,
    Parked = 75,
    Timeout = 124,
    Interrupted = 130,
    Terminated = 143,
}

impl Exit {
    /// `cancelled` is the code of the signal that stopped the run.
    pub(crate) fn after(status: &Status, cancelled: Self) -> Self {
        match status {
            Status::Done => Self::Done,
            Status::Incomplete { .. } => Self::Incomplete,
            Status::Suspended => Self::Suspended,
            Status::Parked { .. } => Self::Parked,
            Status::Timeout => Self::Timeout,
            Status::Cancelled => cancelled,
            _ => Self::Failed,
        }
    }

    pub(crate) fn status(self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Invalid => "invalid",
            Self::Incomplete => "incomplete",
            Self::Suspended => "suspended",
            Self::Parked => "parked",
            Self::Timeout => "timeout",
            Self::Interrupted | Self::Terminated => "cancelled",
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

/// What `--json` prints of a run, and of any command that fails.
#[derive(Serialize, Default)]
pub(crate) struct Verdict {
    pub session: Option<SessionId>,
    pub status: &'static str,
    pub text: String,
    pub error: Option<String>,
    pub usage: UsageReport,
    pub wake_at: Option<Timestamp>,
    pub pending: Vec<PendingCall>,
    pub resume: Option<String>,
}

#[derive(Debug)]
pub(crate) struct Failure {
    exit: Exit,
    message: String,
    session: Option<SessionId>,
}

impl Failure {
    pub(crate) fn new(exit: Exit, message: impl Display) -> Self {
        Self { exit, message: message.to_string(), session: None }
    }

    /// A mistake in the flags or the configuration.
    pub(crate) fn invalid(message: impl Display) -> Self {
        Self::new(Exit::Invalid, message)
    }

    pub(crate) fn failed(message: impl Display) -> Self {
        Self::new(Exit::Failed, message)
    }

    pub(crate) fn of(self, session: Option<&SessionId>) -> Self {
        Self { session: session.cloned(), ..self }
    }

    pub(crate) fn report(self, json: bool) -> Exit {
        let label = paint::bad("error:").for_stderr();
        view::note(format_args!("{label} {}", view::plain(&self.message)));
        if json { self.print_json() } else { self.exit }
    }

    fn print_json(self) -> Exit {
        let Self { exit, message, session } = self;
        let verdict =
            Verdict { session, status: exit.status(), error: Some(message), ..Verdict::default() };
        let _already_failing = view::print_json(&verdict);
        exit
    }
}

impl From<SessionError> for Failure {
    fn from(error: SessionError) -> Self {
        match error {
            SessionError::NotFound(_) => {
                Self::invalid(format!("{error}; `tole sessions` lists those in this store"))
            }
            _ => Self::failed(error),
        }
    }
}

/// Prints the help, the version or what is wrong with the arguments.
pub(crate) fn refuse_arguments(mut error: clap::Error) -> Exit {
    for kind in [ContextKind::InvalidArg, ContextKind::InvalidValue, ContextKind::InvalidSubcommand]
    {
        if let Some(ContextValue::String(typed)) = error.get(kind) {
            let is_secret = typed.contains("://") && may_hold_credentials(typed);
            let shown = if is_secret { "(a URL)".into() } else { view::line(typed) };
            error.insert(kind, ContextValue::String(shown));
        }
    }
    let _nowhere_to_say_so = error.print();
    if !error.use_stderr() {
        return Exit::Done;
    }
    if std::env::args_os().take_while(|word| word != "--").any(|word| word == "--json") {
        let text = error.to_string();
        let cause = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
        Failure::invalid(cause).print_json();
    }
    Exit::Invalid
}
