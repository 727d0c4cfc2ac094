//! The start of a body: everything but the tools, the system prompt and the messages.

use serde_json::{Map, Value};
use tole_http::Bytes;
use tole_provider::{OutputSchema, Settings, ToolChoice};

use super::Encoder;
use crate::json::Json;
use crate::styles::Dialect;
use crate::{Quirks, Temperature, WireOptions};

/// The starts of the names of OpenAI's reasoning models.
const REASON_BY_DEFAULT: [&str; 4] = ["o1", "o3", "o4", "gpt-5"];

/// A request's settings laid over its target's.
pub(crate) struct Params<'a> {
    pub(crate) model: &'a str,
    pub(crate) wire: &'a WireOptions,
    pub(crate) quirks: &'a Quirks,
    pub(crate) max_tokens: Option<u32>,
    pub(crate) temperature: Option<f64>,
    /// `Auto` whenever there are no tools, as vendors then reject any choice.
    pub(crate) tool_choice: &'a ToolChoice,
    pub(crate) output_schema: Option<&'a OutputSchema>,
    /// See [`Turns::inherited`](super::Turns::inherited).
    pub(crate) inherited: bool,
    has_tools: bool,
}

impl<'a> Params<'a> {
    pub(super) fn new(
        encoder: &'a Encoder,
        settings: &'a Settings,
        has_tools: bool,
        inherited: bool,
    ) -> Self {
        let Encoder { model, wire, quirks, .. } = encoder;
        let takes_temperature = match quirks.temperature {
            Temperature::Always => true,
            Temperature::UnlessReasoning => match wire.reasoning {
                Some(level) => !level.is_on(),
                None => !REASON_BY_DEFAULT.iter().any(|family| model.starts_with(family)),
            },
            Temperature::Never => false,
        };
        Self {
            model,
            wire,
            quirks,
            max_tokens: settings.max_output_tokens.or(wire.max_tokens),
            temperature: settings.temperature.or(wire.temperature).filter(|_| takes_temperature),
            tool_choice: if has_tools { &settings.tool_choice } else { &ToolChoice::Auto },
            output_schema: settings.output_schema.as_ref(),
            inherited,
            has_tools,
        }
    }

    pub(crate) fn forces_a_call(&self) -> bool {
        matches!(self.tool_choice, ToolChoice::Required | ToolChoice::Named(_))
    }

    /// Ends with a comma, or inside the list of tools if the request has some.
    pub(super) fn encode(&self, dialect: &dyn Dialect) -> Bytes {
        let mut fields = Map::new();
        if let Value::Object(own) = dialect.params(self) {
            merge(&mut fields, own);
        }
        merge(&mut fields, self.wire.extra_body.clone());
        let extra_tools = self.has_tools.then(|| fields.remove("tools")).flatten();
        let mut json = Json::default();
        json.raw("{");
        for (name, value) in &fields {
            json.value(name).raw(":").value(value).raw(",");
        }
        if self.has_tools {
            json.raw(r#""tools":["#);
            for tool in extra_tools.iter().filter_map(Value::as_array).flatten() {
                json.value(tool).raw(",");
            }
        }
        json.0.into()
    }
}

/// Objects merge and `null` removes, so a style writes `null` for what it leaves out. An object that
/// held only nulls goes too. A schema is taken whole, as a `null` in it means something.
fn merge(fields: &mut Map<String, Value>, patch: Map<String, Value>) {
    for (name, value) in patch {
        let merged = match (value, fields.remove(&name)) {
            (Value::Null, _) => continue,
            (Value::Object(patch), old) if !name.to_lowercase().ends_with("schema") => {
                let mut inner = if let Some(Value::Object(old)) = old { old } else { Map::new() };
                let was_empty = patch.is_empty();
                merge(&mut inner, patch);
                if inner.is_empty() && !was_empty {
                    continue;
                }
                Value::Object(inner)
            }
            (value, _) => value,
        };
        fields.insert(name, merged);
    }
}
