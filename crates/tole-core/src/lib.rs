#![doc = include_str!("../README.md")]
#![cfg_attr(docsrs, feature(doc_cfg))]

mod client;
mod error;
mod extract;
mod hooks;
mod limits;
mod mission;
mod pricing;
mod rehearse;
mod report;
mod result;
mod run;
mod session;
#[cfg(feature = "http")]
mod stack;
mod tools;
mod trim;

pub use client::Client;
pub use error::{ClientError, Halt, SetupError};
pub use extract::{ExtractError, ExtractFailure, Extracted};
pub use hooks::{Hooks, ModelCall, Veto};
pub use limits::Limits;
pub use rehearse::{Rehearsal, RehearsalError, rehearse};
pub use report::{
    Happening, Moment, ProviderTally, SessionLog, SessionSummary, Tally, Timeline, UsageReport,
    UsageRow,
};
pub use result::{Incomplete, Outcome, PendingCall, RunResult, Status};
pub use run::{Decision, Run, RunContext, RunEvent, RunEvents, RunHandle, TurnOptions};
#[cfg(feature = "store-contract")]
pub use session::check_session_store;
pub use session::{
    Batch, FileStore, IfMissing, MemoryStore, Session, SessionError, SessionId, SessionStore,
    SessionWriter,
};
#[cfg(feature = "http")]
pub use stack::{ClientOptions, Endpoint, LinkOptions, NO_RETRIES, create_client};
pub use tools::{
    Tool, ToolContext, ToolError, Toolkit, ToolkitError, ToolkitOptions, create_toolkit,
};
pub use trim::TrimmingProvider;

pub use jiff::Timestamp;
pub use tokio_util::sync::CancellationToken;
pub use tole_failover::{FailOverOn, HedgeAfter, Pacing};
pub use tole_provider::{
    AssistantMessage, Content, FailureKind, Media, Message, Part, Price, Provider, ProviderError,
    Reply, Route, Settings, ToolCall, ToolChoice, ToolResult, Transcript, Usage, async_trait,
};
pub use tole_retry::{ErrorInfo, ErrorTier, OnErrorFn};
#[cfg(feature = "http")]
pub use tole_vendors::{Style, WireOptions};

pub use {schemars, serde_json};
pub use {tole_failover as failover, tole_provider as provider, tole_retry as retry};
#[cfg(feature = "http")]
pub use {tole_http as http, tole_vendors as vendors};
