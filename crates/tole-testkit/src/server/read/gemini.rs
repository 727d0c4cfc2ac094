//! Gemini requests.

use serde_json::Value;
use tole_provider::{Content, Media, Message, Part};

use super::{
    assistant, call, count, list, names, output_schema, owned, result, string, text, tool_choice,
};
use crate::View;

/// A field by its camel-case name. Gemini takes snake case too.
pub(crate) fn field<'a>(object: &'a Value, name: &str) -> &'a Value {
    let same = |key: &str| {
        let letters =
            key.bytes().filter(|byte| *byte != b'_').map(|byte| byte.to_ascii_lowercase());
        letters.eq(name.bytes().map(|byte| byte.to_ascii_lowercase()))
    };
    let mut fields = object.as_object().into_iter().flatten();
    fields.find(|(key, _)| same(key)).map_or(&Value::Null, |(_, value)| value)
}

pub(crate) fn declarations(body: &Value) -> impl Iterator<Item = &Value> {
    list(&body["tools"]).iter().flat_map(|tool| list(field(tool, "functionDeclarations")))
}

pub(super) fn read(body: &Value, view: &mut View) {
    view.system = field(body, "systemInstruction").get("parts").map(text);
    for turn in list(&body["contents"]) {
        let parts = list(&turn["parts"]);
        if turn["role"] == "model" {
            view.messages.push(assistant(parts.iter().map(part)));
            continue;
        }
        let mut said = Vec::new();
        for part in parts {
            match field(part, "functionResponse") {
                Value::Null => said.push(content(part)),
                response => view.messages.push(function_result(response)),
            }
        }
        view.messages.extend((!said.is_empty()).then_some(Message::User(said)));
    }
    view.tools = names(declarations(body));
    let config = field(body, "generationConfig");
    let calling = field(field(body, "toolConfig"), "functionCallingConfig");
    let schemas = ["responseJsonSchema", "responseSchema"].map(|name| field(config, name));
    let settings = &mut view.settings;
    settings.temperature = config["temperature"].as_f64();
    settings.max_output_tokens = count(field(config, "maxOutputTokens"));
    settings.tool_choice =
        tool_choice(&calling["mode"], &field(calling, "allowedFunctionNames")[0]);
    settings.output_schema = schemas.iter().find_map(|schema| output_schema(&Value::Null, schema));
}

/// A call or result without an id goes by its function's name.
fn id(function: &Value) -> &Value {
    function.get("id").filter(|id| id.is_string()).unwrap_or(&function["name"])
}

fn function_result(function: &Value) -> Message {
    let response = &function["response"];
    // A response must be an object, so clients wrap text in one of a single field.
    let wrapped = response.as_object().filter(|fields| fields.len() == 1);
    let unwrapped = wrapped.and_then(|fields| fields.values().find_map(owned));
    let content = unwrapped.unwrap_or_else(|| response.to_string());
    result(string(id(function)), content, response.get("error").is_some())
}

fn part(part: &Value) -> Part {
    let state = owned(field(part, "thoughtSignature"));
    match (field(part, "functionCall"), owned(&part["text"])) {
        (Value::Null, Some(text)) if part["thought"] == true => Part::Reasoning { text, state },
        (Value::Null, Some(text)) => Part::Text { text, state },
        (Value::Null, None) => Part::Opaque { state: part.to_string() },
        (function, _) => {
            let mut call = call(id(function), &function["name"], &function["args"]);
            call.state = state;
            Part::Call(call)
        }
    }
}

fn content(part: &Value) -> Content {
    let media = match (field(part, "inlineData"), field(part, "fileData")) {
        (Value::Null, Value::Null) => return Content::Text(string(&part["text"]).to_owned()),
        (Value::Null, file) => {
            Media::url(string(field(file, "mimeType")), string(field(file, "fileUri")))
        }
        (data, _) => Media::base64(string(field(data, "mimeType")), string(&data["data"])),
    };
    if media.media_type.starts_with("image/") {
        Content::Image(media)
    } else {
        Content::Document(media)
    }
}
