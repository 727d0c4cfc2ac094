//! A request in no vendor's format.

use tole_provider::{Message, Request, Settings, ToolResult, WireSize};

/// What a call asked for, whichever way it came.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct View {
    /// The model.
    pub model: String,
    /// The system prompt.
    pub system: Option<String>,
    /// The conversation, as it was sent.
    pub messages: Vec<Message>,
    /// The names of the tools on offer.
    pub tools: Vec<String>,
    /// Temperature, output limit, tool choice and output schema.
    pub settings: Settings,
    /// The size of the request's text.
    pub size: WireSize,
}

impl View {
    pub(crate) fn of(request: Request<'_>, model: &str) -> Self {
        Self {
            model: model.to_owned(),
            system: request.system.map(|system| String::clone(system)),
            messages: request.transcript.to_vec(),
            tools: request.tools.iter().map(|tool| tool.name.clone()).collect(),
            settings: request.settings.clone(),
            size: request.size(),
        }
    }

    /// The tool results so far, oldest first.
    pub fn tool_results(&self) -> Vec<&ToolResult> {
        let results = self.messages.iter().filter_map(|message| match message {
            Message::Tool(result) => Some(result),
            _ => None,
        });
        results.collect()
    }

    /// The text of the user's latest message, or nothing if there is none.
    pub fn prompt(&self) -> String {
        let latest = self.messages.iter().rfind(|message| matches!(message, Message::User(_)));
        latest.map(Message::text).unwrap_or_default()
    }
}
