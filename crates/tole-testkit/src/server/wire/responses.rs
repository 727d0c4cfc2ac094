//! Responses replies.

use serde_json::{Value, json};
use tole_provider::Stop;

use super::{CREATED, Draft, Stream};
use crate::step::Block;

pub(super) fn plain(draft: &Draft<'_>) -> Value {
    let reason = match draft.answer.stop {
        Stop::OutputLimit => Some("max_output_tokens"),
        Stop::Refusal => Some("content_filter"),
        _ => None,
    };
    let mut response = envelope(draft, if reason.is_some() { "incomplete" } else { "completed" });
    response["incomplete_details"] = reason.map(|reason| json!({"reason": reason})).into();
    let blocks = draft.answer.blocks.iter().enumerate();
    response["output"] = blocks.map(|(index, block)| item(draft, index, block)).collect();
    if let Some([input, output, cached, reasoning]) = draft.tokens() {
        let written = draft.usage.cache_write_tokens.unwrap_or(0);
        response["usage"] = json!({
            "input_tokens": input,
            "input_tokens_details": {"cached_tokens": cached, "cache_write_tokens": written},
            "output_tokens": output,
            "output_tokens_details": {"reasoning_tokens": reasoning},
            "total_tokens": draft.usage.total(),
        });
    }
    response
}

pub(super) fn stream(draft: &Draft<'_>, stream: &mut Stream) {
    for name in ["response.created", "response.in_progress"] {
        stream.event(name, json!({"response": envelope(draft, "in_progress")}));
    }
    stream.opened();
    for (index, block) in draft.answer.blocks.iter().enumerate() {
        stream_item(draft, index, block, stream);
    }
    let response = plain(draft);
    let name = format!("response.{}", response["status"].as_str().unwrap_or_default());
    stream.event(&name, json!({"response": response}));
}

pub(super) fn fail(draft: &Draft<'_>, body: Value, stream: &mut Stream) {
    let mut response = envelope(draft, "failed");
    response["error"] = json!({"code": body["error"]["code"], "message": body["error"]["message"]});
    stream.event("error", body);
    stream.event("response.failed", json!({"response": response}));
}

fn stream_item(draft: &Draft<'_>, index: usize, block: &Block, stream: &mut Stream) {
    let item = item(draft, index, block);
    // The item's field that fills up, what its events are called, and where its part goes.
    let (text, field, events, part) = match block {
        Block::Text(text) => (text, "content", "output_text", Some("content_part")),
        Block::Reasoning(text) => {
            (text, "summary", "reasoning_summary_text", Some("reasoning_summary_part"))
        }
        Block::Call { arguments, .. } => (arguments, "arguments", "function_call_arguments", None),
    };
    let send = |stream: &mut Stream, name: &str, phase: &str, key: &str, value: Value| {
        let mut fields = json!({"item_id": item["id"], "output_index": index, key: value});
        if part.is_some() {
            fields[format!("{field}_index")] = 0.into();
        }
        if name == "output_text" {
            fields["logprobs"] = json!([]);
        }
        if (name, phase) == ("function_call_arguments", "done") {
            fields["name"] = item["name"].clone();
        }
        stream.event(&format!("response.{name}.{phase}"), fields);
    };

    let mut opening = item.clone();
    opening[field] = if part.is_some() { json!([]) } else { json!("") };
    match block {
        // As at OpenAI, only the finished item's ciphertext can be sent back.
        Block::Reasoning(_) => opening["encrypted_content"] = draft.voice.sign("").into(),
        _ => opening["status"] = "in_progress".into(),
    }
    stream.event("response.output_item.added", json!({"output_index": index, "item": opening}));
    match part {
        Some(part) => {
            let mut empty = item[field][0].clone();
            empty["text"] = "".into();
            send(stream, part, "added", "part", empty);
        }
        None => stream.was_output(),
    }
    for piece in draft.answer.pieces(text) {
        send(stream, events, "delta", "delta", piece.into());
        stream.was_output();
    }
    send(stream, events, "done", if part.is_some() { "text" } else { field }, text.as_str().into());
    if let Some(part) = part {
        send(stream, part, "done", "part", item[field][0].clone());
    }
    stream.event("response.output_item.done", json!({"output_index": index, "item": item}));
}

fn item(draft: &Draft<'_>, index: usize, block: &Block) -> Value {
    let voice = draft.voice;
    match block {
        Block::Text(text) => json!({
            "id": voice.id("msg_", index, 50),
            "type": "message",
            "status": "completed",
            "role": "assistant",
            "content": [{"type": "output_text", "annotations": [], "logprobs": [], "text": text}],
        }),
        Block::Reasoning(text) => {
            let id = voice.id("rs_", index, 50);
            json!({
                "id": id,
                "type": "reasoning",
                "encrypted_content": voice.sign(&id) + &id,
                "summary": [{"type": "summary_text", "text": text}],
            })
        }
        Block::Call { name, arguments } => json!({
            "id": voice.id("fc_", index, 50),
            "type": "function_call",
            "status": "completed",
            "call_id": voice.id("call_", index, 24),
            "name": name,
            "arguments": arguments,
        }),
    }
}

fn envelope(draft: &Draft<'_>, status: &str) -> Value {
    json!({
        "id": draft.voice.id("resp_", 0, 50),
        "object": "response",
        "created_at": CREATED,
        "status": status,
        "background": false,
        "error": null,
        "incomplete_details": null,
        "instructions": null,
        "max_output_tokens": null,
        "model": draft.asked.model,
        "output": [],
        "parallel_tool_calls": true,
        "previous_response_id": null,
        "reasoning": {"effort": null, "summary": null},
        "service_tier": "default",
        "store": false,
        "temperature": 1.0,
        "text": {"format": {"type": "text"}, "verbosity": "medium"},
        "tool_choice": "auto",
        "tools": [],
        "top_p": 1.0,
        "truncation": "disabled",
        "usage": null,
        "metadata": {},
    })
}
