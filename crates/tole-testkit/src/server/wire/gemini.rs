//! Gemini replies.

use serde_json::{Value, json};
use tole_provider::Stop;

use super::{Draft, Stream, arguments_value, is_early_gemini};
use crate::step::Block;

pub(super) fn plain(draft: &Draft<'_>) -> Value {
    last_chunk(draft, parts(draft, |text| vec![text]))
}

pub(super) fn stream(draft: &Draft<'_>, stream: &mut Stream) {
    for part in parts(draft, |text| draft.answer.pieces(text).collect()) {
        stream.data(&chunk(draft, vec![part]));
        stream.was_output();
    }
    stream.data(&last_chunk(draft, vec![json!({"text": ""})]));
}

fn parts<'a>(draft: &Draft<'a>, pieces: impl Fn(&'a str) -> Vec<&'a str>) -> Vec<Value> {
    let mut parts = Vec::new();
    let mut signed = false;
    for (index, block) in draft.answer.blocks.iter().enumerate() {
        match block {
            Block::Text(text) => {
                parts.extend(pieces(text).into_iter().map(|text| json!({"text": text})));
            }
            Block::Reasoning(text) => {
                let thought = |text| json!({"text": text, "thought": true});
                parts.extend(pieces(text).into_iter().map(thought));
            }
            Block::Call { name, arguments } => {
                let args = arguments_value(arguments);
                let mut part = json!({"functionCall": {"name": name, "args": args}});
                if !is_early_gemini(&draft.asked.model) {
                    part["functionCall"]["id"] = draft.voice.id("call_", index, 8).into();
                }
                if !std::mem::replace(&mut signed, true) {
                    part["thoughtSignature"] = draft.voice.sign(name).into();
                }
                parts.push(part);
            }
        }
    }
    parts
}

fn last_chunk(draft: &Draft<'_>, mut parts: Vec<Value>) -> Value {
    let reasoned = matches!(draft.answer.blocks.first(), Some(Block::Reasoning(_)));
    if let Some(last) = parts.last_mut().filter(|_| reasoned && !draft.calls_tools()) {
        last["thoughtSignature"] = draft.voice.sign("").into();
    }
    let mut chunk = chunk(draft, parts);
    chunk["candidates"][0]["finishReason"] = match draft.answer.stop {
        Stop::OutputLimit => "MAX_TOKENS",
        Stop::Refusal => "SAFETY",
        _ => "STOP",
    }
    .into();
    if let Some([_, output, cached, reasoning]) = draft.tokens() {
        let usage = &mut chunk["usageMetadata"];
        usage["totalTokenCount"] = draft.usage.total().into();
        usage["candidatesTokenCount"] = output.saturating_sub(reasoning).into();
        for (name, count) in
            [("cachedContentTokenCount", cached), ("thoughtsTokenCount", reasoning)]
        {
            if count > 0 {
                usage[name] = count.into();
            }
        }
    }
    chunk
}

fn chunk(draft: &Draft<'_>, parts: Vec<Value>) -> Value {
    let mut chunk = json!({
        "candidates": [{"content": {"parts": parts, "role": "model"}, "index": 0}],
        "modelVersion": draft.asked.model,
        "responseId": draft.voice.id("", 0, 22),
    });
    if let Some([input, ..]) = draft.tokens() {
        chunk["usageMetadata"] = json!({"promptTokenCount": input, "totalTokenCount": input});
    }
    chunk
}
