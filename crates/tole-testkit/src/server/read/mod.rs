//! Reads a request of any style into a [`View`].
//!
//! It works on JSON values and skips what it cannot read, since it must also show bad requests.

mod anthropic;
mod gemini;
mod openai;

use serde_json::Value;
use tole_provider::{
    AssistantMessage, Message, OutputSchema, Part, ToolCall, ToolChoice, ToolResult,
};

pub(super) use gemini::{declarations, field};

use super::{Received, WireStyle};
use crate::View;

pub(super) fn view(request: &Received) -> View {
    let body = request.json();
    let model = request.model_in_path().unwrap_or(string(&body["model"])).to_owned();
    let mut view = View { model, ..View::default() };
    view.settings.temperature = body["temperature"].as_f64();
    let limits = ["max_tokens", "max_completion_tokens", "max_output_tokens"];
    view.settings.max_output_tokens = limits.iter().find_map(|name| count(&body[name]));
    match request.style() {
        Some(WireStyle::Chat) | None => openai::chat(body, &mut view),
        Some(WireStyle::Responses) => openai::responses(body, &mut view),
        Some(WireStyle::Anthropic) => anthropic::read(body, &mut view),
        Some(WireStyle::Gemini) => gemini::read(body, &mut view),
    }
    view.size.system_bytes = view.system.as_ref().map_or(0, String::len);
    view.size.tools_bytes = list(&body["tools"]).iter().map(|tool| tool.to_string().len()).sum();
    view.size.history_bytes = view.messages.iter().map(Message::weight).sum();
    view.size.messages = view.messages.len();
    view
}

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The text of content that is a string or a list of parts.
pub(super) fn text(content: &Value) -> String {
    let parts = list(content).iter().map(|part| string(&part["text"]));
    parts.chain(content.as_str()).collect()
}

fn owned(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}

fn count(value: &Value) -> Option<u32> {
    value.as_u64()?.try_into().ok()
}

fn names<'a>(tools: impl IntoIterator<Item = &'a Value>) -> Vec<String> {
    tools.into_iter().filter_map(|tool| owned(&tool["name"])).collect()
}

fn assistant(parts: impl IntoIterator<Item = Part>) -> Message {
    Message::Assistant(AssistantMessage::new(parts.into_iter().collect()))
}

fn call(id: &Value, name: &Value, arguments: &Value) -> ToolCall {
    let arguments = owned(arguments).unwrap_or_else(|| arguments.to_string());
    ToolCall::new(string(id), string(name), arguments)
}

fn result(id: &str, content: String, is_error: bool) -> Message {
    let mut result = ToolResult::ok(id, content);
    result.is_error = is_error;
    Message::Tool(result)
}

fn tool_choice(mode: &Value, name: &Value) -> ToolChoice {
    match (owned(name), string(mode).to_ascii_lowercase().as_str()) {
        (Some(name), _) => ToolChoice::Named(name),
        (None, "none") => ToolChoice::None,
        (None, "required" | "any") => ToolChoice::Required,
        _ => ToolChoice::Auto,
    }
}

fn output_schema(name: &Value, schema: &Value) -> Option<OutputSchema> {
    let name = string(name).to_owned();
    schema.is_object().then(|| OutputSchema { name, schema: schema.clone() })
}
