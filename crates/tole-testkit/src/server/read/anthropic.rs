//! Anthropic Messages requests.

use serde_json::Value;
use tole_provider::{Content, Media, Message, Part};

use super::{
    assistant, call, list, names, output_schema, owned, result, string, text, tool_choice,
};
use crate::View;

pub(super) fn read(body: &Value, view: &mut View) {
    view.system = body.get("system").map(text);
    for message in list(&body["messages"]) {
        let (said, blocks) = (owned(&message["content"]), list(&message["content"]));
        if message["role"] == "assistant" {
            view.messages.push(assistant(blocks.iter().map(part).chain(said.map(Part::text))));
            continue;
        }
        for run in blocks.chunk_by(|a, b| a["type"] != "tool_result" && b["type"] != "tool_result")
        {
            view.messages.push(match run {
                [block] if block["type"] == "tool_result" => {
                    let id = string(&block["tool_use_id"]);
                    result(id, text(&block["content"]), block["is_error"] == true)
                }
                _ => Message::User(run.iter().map(content).collect()),
            });
        }
        view.messages.extend(said.map(Message::user));
    }
    view.tools = names(list(&body["tools"]));
    let (choice, format) = (&body["tool_choice"], &body["output_config"]["format"]);
    view.settings.tool_choice = tool_choice(&choice["type"], &choice["name"]);
    view.settings.output_schema = output_schema(&Value::Null, &format["schema"]);
}

fn part(block: &Value) -> Part {
    match string(&block["type"]) {
        "text" => Part::text(string(&block["text"])),
        "thinking" => Part::Reasoning {
            text: string(&block["thinking"]).to_owned(),
            state: owned(&block["signature"]),
        },
        "tool_use" => Part::Call(call(&block["id"], &block["name"], &block["input"])),
        _ => Part::Opaque { state: block.to_string() },
    }
}

fn content(block: &Value) -> Content {
    let source = &block["source"];
    let media = || match source["url"].as_str() {
        Some(url) => Media::url("", url),
        None => Media::base64(string(&source["media_type"]), string(&source["data"])),
    };
    match string(&block["type"]) {
        "image" => Content::Image(media()),
        "document" => Content::Document(media()),
        _ => Content::Text(string(&block["text"]).to_owned()),
    }
}
