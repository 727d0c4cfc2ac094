//! Chat Completions replies.

use serde_json::{Value, json};
use tole_provider::Stop;

use super::{CREATED, Dialect, Draft, Stream};
use crate::step::Block;

const FINGERPRINT: &str = "fp_560af6e559";

pub(super) fn plain(draft: &Draft<'_>) -> Value {
    let (mut text, mut reasoning, mut calls) = (String::new(), String::new(), Vec::new());
    for (index, block) in draft.answer.blocks.iter().enumerate() {
        match block {
            Block::Text(more) => text += more,
            Block::Reasoning(more) => reasoning += more,
            Block::Call { name, arguments } => calls.push(call(draft, index, name, arguments)),
        }
    }
    let thought = thinking(draft, &reasoning).filter(|_| !reasoning.is_empty());
    let mut message = thought.unwrap_or_else(|| json!({}));
    match message["content"].as_array_mut() {
        Some(parts) => parts.push(json!({"type": "text", "text": text})),
        None => message["content"] = (calls.is_empty() || !text.is_empty()).then_some(text).into(),
    }
    message["role"] = "assistant".into();
    message["refusal"] = Value::Null;
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
    }
    let mut reply = json!({
        "id": draft.voice.id("chatcmpl-", 0, 29),
        "object": "chat.completion",
        "created": CREATED,
        "model": draft.asked.model,
        "choices": [{"index": 0, "message": message, "logprobs": null, "finish_reason": finish(draft)}],
        "service_tier": "default",
        "system_fingerprint": FINGERPRINT,
    });
    if let Some(usage) = usage(draft) {
        reply["usage"] = usage;
    }
    reply
}

pub(super) fn stream(draft: &Draft<'_>, stream: &mut Stream) {
    // Written by hand to keep OpenAI's order of fields, and because it is in every event.
    let envelope = format!(
        r#"{{"id":"{}","object":"chat.completion.chunk","created":{CREATED},"model":{},"service_tier":"default","system_fingerprint":"{FINGERPRINT}","choices":"#,
        draft.voice.id("chatcmpl-", 0, 29),
        json!(draft.asked.model),
    );
    let chunk = |stream: &mut Stream, delta: Value, finish: &str, rest: &str| {
        stream.data(&format_args!(
            r#"{envelope}[{{"index":0,"delta":{delta},"logprobs":null,"finish_reason":{finish}}}]{rest}}}"#
        ));
    };
    chunk(stream, json!({"role": "assistant", "content": "", "refusal": null}), "null", "");
    stream.opened();
    let mut output = |delta| {
        chunk(stream, delta, "null", "");
        stream.was_output();
    };
    let dialect = draft.voice.dialect;
    let mut position = 0;
    for (index, block) in draft.answer.blocks.iter().enumerate() {
        match block {
            Block::Text(text) => {
                draft.answer.pieces(text).for_each(|piece| output(json!({"content": piece})));
            }
            Block::Reasoning(text) => {
                let deltas = draft.answer.pieces(text).filter_map(|piece| thinking(draft, piece));
                deltas.for_each(&mut output);
            }
            Block::Call { name, arguments } => {
                let at_once = matches!(dialect, Dialect::Mistral | Dialect::Groq);
                let (first, rest) = arguments.split_at(if at_once { arguments.len() } else { 0 });
                let more = |piece| json!({"function": {"arguments": piece}});
                let opening = call(draft, index, name, first);
                for mut delta in [opening].into_iter().chain(draft.answer.pieces(rest).map(more)) {
                    delta["index"] = position.into();
                    output(json!({"tool_calls": [delta]}));
                }
                position += 1;
            }
        }
    }
    let finish = json!(finish(draft)).to_string();
    let usage = usage(draft).map(|usage| format!(r#","usage":{usage}"#)).unwrap_or_default();
    if matches!(dialect, Dialect::Generic | Dialect::OpenAi) {
        chunk(stream, json!({}), &finish, "");
        if draft.asked.stream_options["include_usage"] == true && !usage.is_empty() {
            stream.data(&format_args!("{envelope}[]{usage}}}"));
        }
    } else {
        chunk(stream, json!({}), &finish, &usage);
    }
    stream.data(&"[DONE]");
}

/// Reasoning as the fields of a message or a delta, unless the dialect hides it.
fn thinking(draft: &Draft<'_>, text: &str) -> Option<Value> {
    Some(match draft.voice.dialect {
        Dialect::OpenAi => return None,
        Dialect::Generic | Dialect::DeepSeek => json!({"reasoning_content": text}),
        Dialect::Groq => json!({"reasoning": text}),
        Dialect::Mistral => {
            json!({"content": [{"type": "thinking", "thinking": [{"type": "text", "text": text}]}]})
        }
    })
}

fn call(draft: &Draft<'_>, index: usize, name: &str, arguments: &str) -> Value {
    let id = match draft.voice.dialect {
        Dialect::Mistral | Dialect::Groq => draft.voice.id("", index, 9),
        Dialect::DeepSeek => draft.voice.id("call_00_", index, 24),
        Dialect::Generic | Dialect::OpenAi => draft.voice.id("call_", index, 24),
    };
    json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}})
}

fn finish(draft: &Draft<'_>) -> &'static str {
    match draft.answer.stop {
        Stop::OutputLimit => "length",
        Stop::Refusal => "content_filter",
        _ if draft.calls_tools() => "tool_calls",
        _ => "stop",
    }
}

fn usage(draft: &Draft<'_>) -> Option<Value> {
    let [input, output, cached, reasoning] = draft.tokens()?;
    let mut usage = json!({
        "prompt_tokens": input,
        "completion_tokens": output,
        "total_tokens": draft.usage.total(),
        "prompt_tokens_details": {"cached_tokens": cached, "audio_tokens": 0},
        "completion_tokens_details": {"reasoning_tokens": reasoning, "audio_tokens": 0},
    });
    if let Some(written) = draft.usage.cache_write_tokens {
        usage["prompt_tokens_details"]["cache_write_tokens"] = written.into();
    }
    if draft.voice.dialect == Dialect::DeepSeek {
        usage["prompt_cache_hit_tokens"] = cached.into();
        usage["prompt_cache_miss_tokens"] = input.saturating_sub(cached).into();
    }
    Some(usage)
}
