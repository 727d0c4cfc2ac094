//! Chat Completions and Responses requests.

use serde_json::Value;
use tole_provider::{Content, Media, Message, Part};

use super::{
    assistant, call, list, names, output_schema, owned, result, string, text, tool_choice,
};
use crate::View;

pub(super) fn chat(body: &Value, view: &mut View) {
    for message in list(&body["messages"]) {
        let content = &message["content"];
        match string(&message["role"]) {
            "assistant" => {
                let reasoning =
                    owned(&message["reasoning_content"]).or(owned(&message["reasoning"]));
                let reasoning = reasoning.map(|text| Part::Reasoning { text, state: None });
                let said = Some(text(content)).filter(|text| !text.is_empty()).map(Part::text);
                let calls = list(&message["tool_calls"]).iter().map(|made| {
                    let function = &made["function"];
                    Part::Call(call(&made["id"], &function["name"], &function["arguments"]))
                });
                view.messages.push(assistant(reasoning.into_iter().chain(said).chain(calls)));
            }
            "tool" => {
                view.messages.push(result(string(&message["tool_call_id"]), text(content), false));
            }
            _ => user_or_system(message, view),
        }
    }
    view.tools = names(list(&body["tools"]).iter().map(|tool| &tool["function"]));
    let (choice, format) = (&body["tool_choice"], &body["response_format"]["json_schema"]);
    view.settings.tool_choice = tool_choice(choice, &choice["function"]["name"]);
    view.settings.output_schema = output_schema(&format["name"], &format["schema"]);
}

pub(super) fn responses(body: &Value, view: &mut View) {
    view.system = owned(&body["instructions"]);
    view.messages.extend(body["input"].as_str().map(Message::user));
    for item in list(&body["input"]) {
        let part = match string(&item["type"]) {
            "function_call" => {
                Part::Call(call(&item["call_id"], &item["name"], &item["arguments"]))
            }
            "reasoning" => Part::Reasoning {
                text: text(&item["summary"]),
                state: owned(&item["encrypted_content"]),
            },
            "function_call_output" => {
                view.messages.push(result(string(&item["call_id"]), text(&item["output"]), false));
                continue;
            }
            _ if item["role"] == "assistant" => Part::text(text(&item["content"])),
            _ if item["role"].is_null() => Part::Opaque { state: item.to_string() },
            _ => {
                user_or_system(item, view);
                continue;
            }
        };
        match view.messages.last_mut() {
            Some(Message::Assistant(reply)) => reply.parts.push(part),
            _ => view.messages.push(assistant([part])),
        }
    }
    view.tools = names(list(&body["tools"]));
    let (choice, format) = (&body["tool_choice"], &body["text"]["format"]);
    view.settings.tool_choice = tool_choice(choice, &choice["name"]);
    view.settings.output_schema = output_schema(&format["name"], &format["schema"]);
}

fn user_or_system(message: &Value, view: &mut View) {
    let content = &message["content"];
    if matches!(string(&message["role"]), "system" | "developer") {
        return view.system.get_or_insert_default().push_str(&text(content));
    }
    let parts = list(content).iter().map(|part| {
        let image = part["image_url"]["url"].as_str().or(part["image_url"].as_str());
        let file = part.get("file").unwrap_or(part);
        match (image, file["file_data"].as_str().or(file["file_url"].as_str())) {
            (Some(url), _) => Content::Image(media(url)),
            (None, Some(url)) => Content::Document(media(url)),
            (None, None) => Content::Text(string(&part["text"]).to_owned()),
        }
    });
    view.messages.push(Message::User(parts.chain(owned(content).map(Content::Text)).collect()));
}

fn media(url: &str) -> Media {
    match url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,")) {
        Some((media_type, data)) => Media::base64(media_type, data),
        None => Media::url("", url),
    }
}
