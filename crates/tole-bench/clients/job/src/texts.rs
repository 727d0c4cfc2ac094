//! The words that pass between client and server.

use anyhow::ensure;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Agent, meter};

pub const MODEL: &str = "bench";
pub const KEY: &str = "not-a-real-key";
pub const PROMPT: &str = "Read the report page by page, then say what it found.";
pub const ANSWER: &str = "The report found no faults.";
pub const TOOL: &str = "read_page";
pub const TOOL_DESCRIPTION: &str = "Reads one page of the report";
pub const IMAGE_BYTES: usize = 256 * 1024;

/// Like source code or a log, it has quotes and line ends that JSON must escape.
const LINE: &str =
    "let total = ledger.sum(\"invoices\", 2026); // checked against the bank's own figures\n";

/// The text of each event in turn, with an escape and a multi-byte character among them.
const TOKENS: [&str; 14] = [
    "The ",
    "ledger ",
    "and ",
    "the ",
    "bank ",
    "agree ",
    "on ",
    "every ",
    "invoice, ",
    "even ",
    "the ",
    "café's ",
    "last ",
    "bill.\n ",
];

pub fn token(index: usize) -> &'static str {
    TOKENS[index % TOKENS.len()]
}

/// Opens a tool result, so that the server can tell the results apart.
pub fn heading(page: usize) -> String {
    format!("Page {page}: ")
}

/// The tool's arguments.
#[derive(Debug, Serialize, Deserialize)]
pub struct Arguments {
    pub page: usize,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub note: String,
}

pub fn tool_schema() -> Value {
    json!({
        "type": "object",
        "properties": {
            "page": {"type": "integer", "description": "The page to read, from 1"},
            "note": {"type": "string", "description": "Why the page is wanted"},
        },
        "required": ["page"],
    })
}

pub fn filler(bytes: usize) -> String {
    let mut text = LINE.repeat(bytes.div_ceil(LINE.len()));
    text.truncate(bytes);
    text
}

/// The tool that every client runs.
#[derive(Clone, Debug)]
pub struct Pages {
    agent: Agent,
    filler: String,
}

impl Pages {
    /// The tool for a job's loop; a job without one gets a tool that is never called.
    pub fn new(agent: Option<Agent>) -> Self {
        let agent = agent.unwrap_or(Agent::steps(1));
        Self { agent, filler: filler(agent.result_bytes) }
    }

    pub fn read(&self, arguments: &Arguments) -> anyhow::Result<String> {
        ensure!(arguments.note.len() == self.agent.note_bytes, "the note arrived changed");
        if self.agent.hand_over && arguments.page + 1 == self.agent.steps {
            meter::start()?;
        }
        Ok(heading(arguments.page) + &self.filler)
    }

    pub fn read_value(&self, arguments: Value) -> anyhow::Result<String> {
        self.read(&serde_json::from_value(arguments)?)
    }
}
