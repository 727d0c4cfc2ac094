//! The wire styles. Each says how to write a request and how to read a reply, and nothing else.

#[cfg(feature = "anthropic")]
pub(crate) mod anthropic;
mod counts;
#[cfg(feature = "gemini")]
pub(crate) mod gemini;
#[cfg(feature = "openai")]
pub(crate) mod openai;
#[cfg(feature = "responses")]
pub(crate) mod responses;

use serde_json::Value;
use tole_provider::{Content, Settings, ToolSpec};

use crate::decode::Reader;
use crate::encode::{Params, Step, Writer};
use crate::json::Json;
use crate::{Style, TargetError};

/// What Gemini takes in place of a signature on a call that it did not make:
/// `skip_thought_signature_validator` in base64.
const UNSIGNED: &str = "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I=";
/// Vendors need a file name with a document, and only the model reads it.
const DOCUMENT_NAME: &str = "document.pdf";

pub(crate) trait Dialect: Sync {
    /// The fields that hold the system prompt and the messages.
    fn own_fields(&self) -> &'static [&'static str];

    /// The request's parameters as an object, with `null` for those to leave out.
    fn params(&self, params: &Params<'_>) -> Value;

    /// Writes the elements of the list of tools.
    fn tools(&self, json: &mut Json, tools: &[ToolSpec]);

    /// What opens the list of messages when there is no system prompt.
    fn opening(&self) -> &'static str;

    /// Writes the system prompt and opens the list of messages.
    fn system(&self, json: &mut Json, text: &str, caching: bool);

    /// Writes a user's message, which has contents and no blank text.
    fn user(&self, writer: &mut Writer<'_>, contents: &[Content]);

    /// Writes a reply that says something, and the results of its calls.
    fn step(&self, writer: &mut Writer<'_>, step: &Step<'_>);

    /// Writes any message that stands in for a setting that the endpoint lacks.
    fn postscript(&self, _: &mut Writer<'_>, _: &Settings) {}

    /// What closes the body after the last message.
    fn closing(&self) -> &'static str;

    fn reader(&self) -> Box<dyn Reader>;
}

pub(crate) fn dialect(style: Style) -> Result<&'static dyn Dialect, TargetError> {
    match style {
        #[cfg(feature = "openai")]
        Style::OpenAI => Ok(&openai::Chat),
        #[cfg(feature = "responses")]
        Style::Responses => Ok(&responses::Responses),
        #[cfg(feature = "anthropic")]
        Style::Anthropic => Ok(&anthropic::Messages),
        #[cfg(feature = "gemini")]
        Style::Gemini => Ok(&gemini::Gemini),
        #[allow(unreachable_patterns)]
        _ => Err(TargetError::StyleDisabled(style)),
    }
}

/// Writes a tool's name, description and schema into an object that is already open.
fn describe_tool<'a>(json: &'a mut Json, tool: &ToolSpec, schema_field: &str) -> &'a mut Json {
    json.raw(r#""name":"#)
        .value(&tool.name)
        .optional("description", Some(&tool.description).filter(|text| !text.is_empty()))
        .field(schema_field, &crate::encode::schema::portable(&tool.parameters))
}
