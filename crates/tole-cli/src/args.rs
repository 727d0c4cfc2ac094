//! The commands and their flags.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand};
use tole_core::{Decision, Limits, SessionId};

use crate::config::{duration, positive_duration};

const EXAMPLES: &str = "\
Examples:
  tole demo
  tole run --model anthropic/claude-sonnet-4-6 --model openai/gpt-5 \"Say hello\"
  tole run --config night.toml --session nightly --wait 12h - < mission.md
  tole show nightly

Exit codes:
  0 done        1 failed      2 bad flags or configuration    3 incomplete
  4 suspended   75 parked     124 timeout                     130, 143 cancelled";

const RUN_EXAMPLES: &str = "\
Examples:
  tole run --model ollama/qwen3 \"Explain this error: EPIPE\"
  git diff | tole run --system \"Review this change.\" -
  tole run --session \"triage-$(date +%F)\" --ensure --wait 6h \"Triage new issues\"";

const RESUME_EXAMPLES: &str = "\
Examples:
  tole resume nightly --wait 12h
  tole resume nightly --max-steps 500
  tole resume nightly --approve
  tole resume nightly --answer \"Use the staging database.\"";

/// Runs LLM missions that outlive provider outages.
#[derive(Parser)]
#[command(name = "tole", version, after_help = EXAMPLES)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub sources: Sources,
}

// Where providers and sessions come from.
#[derive(Args)]
#[command(next_help_heading = "Configuration")]
pub(crate) struct Sources {
    /// The configuration file [env: TOLE_CONFIG]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// A known vendor's model; repeat it for reserves
    #[arg(long = "model", global = true, value_name = "VENDOR/NAME")]
    pub models: Vec<String>,
    /// Where sessions are kept [env: TOLE_STATE_DIR]
    #[arg(long, global = true, value_name = "DIR")]
    pub state_dir: Option<PathBuf>,
    /// Keep them in PostgreSQL instead [env: TOLE_STORE]
    #[arg(long, global = true, value_name = "URL")]
    pub store: Option<String>,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Run a mission
    #[command(after_help = RUN_EXAMPLES)]
    Run(Run),
    /// Go on with a mission from where it stopped
    #[command(after_help = RESUME_EXAMPLES)]
    Resume(Resume),
    /// Report a session's tokens, cost, failed attempts and time lost
    #[command(after_help = "Example:\n  tole usage nightly --json | jq .failovers")]
    Usage(Report),
    /// Show a session's timeline, and which provider answered when
    #[command(after_help = "Example:\n  tole show nightly")]
    Show(Report),
    /// List sessions, the latest first
    #[command(after_help = "Example:\n  tole sessions --limit 5")]
    Sessions(Sessions),
    /// Rehearse each provider and each hand-over (spends a few tokens)
    #[command(after_help = "Example:\n  tole doctor --config night.toml")]
    Doctor(Doctor),
    /// Watch a mission survive an outage, with no key and no network
    Demo,
    /// Queue a mission in the database, and print its id
    #[cfg(feature = "postgres")]
    #[command(
        after_help = "Example:\n  tole submit --store postgres://db/tole \"Triage the new bug reports\""
    )]
    Submit(Submit),
    /// Run the database's queued, parked and abandoned missions
    #[cfg(feature = "postgres")]
    #[command(after_help = "Example:\n  tole worker --store postgres://db/tole --concurrency 64")]
    Worker(Worker),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(tole completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

impl Command {
    pub(crate) fn json(&self) -> bool {
        match self {
            Self::Run(Run { watch, .. }) | Self::Resume(Resume { watch, .. }) => watch.json,
            Self::Usage(Report { json, .. })
            | Self::Show(Report { json, .. })
            | Self::Sessions(Sessions { json, .. })
            | Self::Doctor(Doctor { json, .. }) => *json,
            #[cfg(feature = "postgres")]
            Self::Submit(submit) => submit.json,
            _ => false,
        }
    }
}

#[derive(Args)]
pub(crate) struct Mission {
    /// What to do; `-` reads it from standard input
    pub prompt: String,
    /// Name the session; a finished one gets a next turn
    #[arg(long, value_name = "ID")]
    pub session: Option<SessionId>,
    /// If the session exists, go on with it instead
    #[arg(long, requires = "session")]
    pub ensure: bool,
    /// The system prompt
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub system: Option<String>,
    /// Read the system prompt from a file
    #[arg(long, value_name = "FILE", conflicts_with = "system")]
    pub system_file: Option<PathBuf>,
    #[command(flatten)]
    pub limits: LimitFlags,
}

#[derive(Args)]
pub(crate) struct Run {
    #[command(flatten)]
    pub mission: Mission,
    #[command(flatten)]
    pub watch: Watch,
}

#[derive(Args)]
pub(crate) struct Resume {
    /// The session
    pub id: SessionId,
    /// Let the waiting tool calls run
    #[arg(long, group = "decision")]
    approve: bool,
    /// Refuse the waiting tool calls
    #[arg(long, group = "decision")]
    deny: bool,
    /// Answer a tool's question, or steer a stuck mission
    #[arg(long, group = "decision", value_name = "TEXT", allow_hyphen_values = true)]
    answer: Option<String>,
    /// Decide only the call with this id
    #[arg(long, requires = "decision", value_name = "ID")]
    pub call: Option<String>,
    #[command(flatten)]
    pub limits: LimitFlags,
    #[command(flatten)]
    pub watch: Watch,
}

impl Resume {
    pub(crate) fn decision(&self) -> Option<Decision> {
        let flagged = self.approve.then_some(Decision::Approve);
        flagged
            .or(self.deny.then_some(Decision::Deny))
            .or(self.answer.clone().map(Decision::Answer))
    }
}

#[derive(Args)]
pub(crate) struct LimitFlags {
    /// Stop after this many model calls [default: 100]
    #[arg(long, value_name = "N")]
    max_steps: Option<u32>,
    /// Stop after this many tokens, input and output
    #[arg(long, value_name = "N")]
    max_tokens: Option<u64>,
    /// Stop after this many US dollars
    #[arg(long, value_name = "USD", value_parser = dollars)]
    max_cost: Option<f64>,
}

impl LimitFlags {
    pub(crate) fn get(&self) -> Limits {
        Limits { max_steps: self.max_steps, max_tokens: self.max_tokens, max_cost: self.max_cost }
    }
}

fn dollars(text: &str) -> Result<f64, &'static str> {
    let amount = text.trim().trim_start_matches('$').parse().ok();
    amount.filter(|usd: &f64| usd.is_finite() && *usd >= 0.0).ok_or("write it like 2.50")
}

// How this process attends a run. None of it is stored.
#[derive(Args, Default)]
pub(crate) struct Watch {
    /// End the run after this long, such as 10m
    #[arg(long, value_name = "TIME", value_parser = positive_duration)]
    pub timeout: Option<Duration>,
    /// Sleep through outages this long, such as 12h
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub wait: Option<Duration>,
    /// Print one JSON object, whatever the outcome
    #[arg(long)]
    pub json: bool,
    /// Show no progress
    #[arg(long, short)]
    pub quiet: bool,
}

#[derive(Args)]
pub(crate) struct Report {
    /// The session
    pub id: SessionId,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub(crate) struct Sessions {
    /// List at most this many [default: 50; all with --json]
    #[arg(long, short = 'n', value_name = "N")]
    pub limit: Option<usize>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub(crate) struct Doctor {
    /// How long each request may take
    #[arg(long, value_name = "TIME", value_parser = positive_duration, default_value = "2m")]
    pub timeout: Duration,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[cfg(feature = "postgres")]
#[derive(Args)]
pub(crate) struct Submit {
    #[command(flatten)]
    pub mission: Mission,
    /// Where its tools work [default: each worker's folder]
    #[arg(long, value_name = "DIR")]
    pub working_dir: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[cfg(feature = "postgres")]
#[derive(Args)]
pub(crate) struct Worker {
    /// The most missions at once [default: 16]
    #[arg(long, value_name = "N")]
    pub concurrency: Option<std::num::NonZeroUsize>,
    /// How long a silent worker keeps a mission [default: 30s]
    #[arg(long, value_name = "TIME", value_parser = positive_duration)]
    pub lease: Option<Duration>,
    /// The most database connections for logs [default: 8]
    #[arg(long, value_name = "N")]
    pub connections: Option<usize>,
    /// End each run after this long
    #[arg(long, value_name = "TIME", value_parser = positive_duration)]
    pub timeout: Option<Duration>,
    /// Exit when no mission is left, on any worker
    #[arg(long)]
    pub until_idle: bool,
    /// Log nothing of single missions
    #[arg(long, short)]
    pub quiet: bool,
}
