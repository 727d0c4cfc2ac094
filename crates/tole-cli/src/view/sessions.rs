//! The list of sessions.

use std::path::PathBuf;

use serde::Serialize;
use tole_core::{SessionError, SessionId, SessionSummary, Status, Timestamp, UsageReport};

use super::{Column, Table, figures, line, paint};

/// A session as `sessions` and `show` tell of it.
#[derive(Serialize)]
pub(crate) struct Listed {
    pub(super) id: SessionId,
    pub(super) status: &'static str,
    error: Option<String>,
    wake_at: Option<Timestamp>,
    prompt: Option<String>,
    working_dir: Option<PathBuf>,
    created: Option<Timestamp>,
    updated: Option<Timestamp>,
    pub(super) usage: Option<UsageReport>,
}

impl Listed {
    pub(crate) fn new(summary: SessionSummary, has_writer: bool, has_queue: bool) -> Self {
        let SessionSummary {
            id, status, begun, prompt, working_dir, created, updated, usage, ..
        } = summary;
        let name = match &status {
            Some(status) => status.name(),
            None if has_writer => "running",
            None if prompt.is_none() => "empty",
            None if has_queue && !begun => "queued",
            None => "crashed",
        };
        let wake_at = match status {
            Some(Status::Parked { wake_at, .. }) => Some(wake_at),
            _ => None,
        };
        let (error, usage) = (status.as_ref().and_then(Status::detail), Some(usage));
        Self { id, status: name, error, wake_at, prompt, working_dir, created, updated, usage }
    }

    pub(crate) fn unreadable(id: SessionId, error: &SessionError) -> Self {
        let (wake_at, prompt, working_dir, created, updated, usage) = Default::default();
        let (status, error) = ("unreadable", Some(error.to_string()));
        Self { id, status, error, wake_at, prompt, working_dir, created, updated, usage }
    }
}

pub(crate) fn sessions(sessions: &[Listed]) -> String {
    let mut table = Table::new([
        Column::Left("session"),
        Column::Left("status"),
        Column::Left("updated"),
        Column::Right("calls"),
        Column::Flexible("prompt"),
    ]);
    for session in sessions {
        table.row([
            session.id.to_string(),
            paint::status(session.status, session.status).to_string(),
            session.updated.map(|at| figures::local(at, "%F %H:%M")).unwrap_or_default(),
            figures::count(session.usage.as_ref().map(|usage| usage.total.model_calls)),
            line(session.prompt.as_ref().or(session.error.as_ref()).map_or("", String::as_str)),
        ]);
    }
    table.render()
}
