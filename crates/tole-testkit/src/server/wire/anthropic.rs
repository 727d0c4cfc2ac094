//! Anthropic Messages replies.

use serde_json::{Value, json};
use tole_provider::Stop;

use super::{Draft, Stream, arguments_value};
use crate::step::Block;

pub(super) fn plain(draft: &Draft<'_>) -> Value {
    let blocks = draft.answer.blocks.iter().enumerate();
    let mut message = envelope(draft);
    message["content"] = blocks.map(|(index, block)| content(draft, index, block)).collect();
    message["stop_reason"] = stop_reason(draft).into();
    message
}

pub(super) fn stream(draft: &Draft<'_>, stream: &mut Stream) {
    let mut message = envelope(draft);
    let mut end = json!({"delta": {"stop_reason": stop_reason(draft), "stop_sequence": null}});
    if let Some(usage) = message.get_mut("usage") {
        end["usage"] = usage.clone();
        usage["output_tokens"] = 1.into();
        usage["output_tokens_details"]["thinking_tokens"] = 0.into();
    }
    stream.event("message_start", json!({"message": message}));
    stream.event("ping", json!({}));
    stream.opened();
    for (index, block) in draft.answer.blocks.iter().enumerate() {
        let delta = |stream: &mut Stream, kind: &str, field: &str, value: &str| {
            let delta = json!({"type": kind, field: value});
            stream.event("content_block_delta", json!({"index": index, "delta": delta}));
        };
        let (text, kind, field, opening) = match block {
            Block::Text(text) => (text, "text_delta", "text", json!({"type": "text", "text": ""})),
            Block::Reasoning(text) => {
                let opening = json!({"type": "thinking", "thinking": "", "signature": ""});
                (text, "thinking_delta", "thinking", opening)
            }
            Block::Call { arguments, .. } => {
                let mut opening = content(draft, index, block);
                opening["input"] = json!({});
                (arguments, "input_json_delta", "partial_json", opening)
            }
        };
        stream.event("content_block_start", json!({"index": index, "content_block": opening}));
        if let Block::Call { .. } = block {
            stream.was_output();
            delta(stream, kind, field, "");
        }
        for piece in draft.answer.pieces(text) {
            delta(stream, kind, field, piece);
            stream.was_output();
        }
        if let Block::Reasoning(text) = block {
            delta(stream, "signature_delta", "signature", &draft.voice.sign(text));
        }
        stream.event("content_block_stop", json!({"index": index}));
    }
    stream.event("message_delta", end);
    stream.event("message_stop", json!({}));
}

fn content(draft: &Draft<'_>, index: usize, block: &Block) -> Value {
    match block {
        Block::Text(text) => json!({"type": "text", "text": text}),
        Block::Reasoning(text) => {
            json!({"type": "thinking", "thinking": text, "signature": draft.voice.sign(text)})
        }
        Block::Call { name, arguments } => json!({
            "type": "tool_use",
            "id": draft.voice.id("toolu_01", index, 22),
            "name": name,
            "input": arguments_value(arguments),
        }),
    }
}

fn stop_reason(draft: &Draft<'_>) -> &'static str {
    match draft.answer.stop {
        Stop::OutputLimit => "max_tokens",
        Stop::Refusal => "refusal",
        Stop::Paused => "pause_turn",
        _ if draft.calls_tools() => "tool_use",
        _ => "end_turn",
    }
}

fn envelope(draft: &Draft<'_>) -> Value {
    let mut message = json!({
        "id": draft.voice.id("msg_01", 0, 22),
        "type": "message",
        "role": "assistant",
        "model": draft.asked.model,
        "content": [],
        "stop_reason": null,
        "stop_sequence": null,
    });
    if let Some([input, output, cached, reasoning]) = draft.tokens() {
        let written = draft.usage.cache_write_tokens.unwrap_or(0);
        message["usage"] = json!({
            "input_tokens": input.saturating_sub(cached).saturating_sub(written),
            "cache_creation_input_tokens": written,
            "cache_read_input_tokens": cached,
            "output_tokens": output,
            "output_tokens_details": {"thinking_tokens": reasoning},
        });
    }
    message
}
