//! Reading a Messages reply.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use tole_provider::{Part, ProviderError, Stop};

use crate::decode::{Draft, Fault, Flow, Kind, Reader, Sink, malformed, stopped_by};
use crate::json::{self, Str, or_empty};

/// An event, or a whole message: their fields do not clash.
#[derive(Deserialize)]
struct Event<'a> {
    #[serde(borrow)]
    r#type: Option<Str<'a>>,
    index: Option<u64>,
    #[serde(borrow)]
    delta: Option<Delta<'a>>,
    content_block: Option<&'a RawValue>,
    #[serde(borrow)]
    message: Option<Box<Event<'a>>>,
    content: Option<Vec<&'a RawValue>>,
    #[serde(borrow)]
    stop_reason: Option<Str<'a>>,
    usage: Option<Box<Counts>>,
    error: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Delta<'a> {
    #[serde(borrow)]
    text: Option<Str<'a>>,
    #[serde(borrow)]
    thinking: Option<Str<'a>>,
    #[serde(borrow)]
    signature: Option<Str<'a>>,
    #[serde(borrow)]
    partial_json: Option<Str<'a>>,
    #[serde(borrow)]
    stop_reason: Option<Str<'a>>,
}

#[derive(Deserialize)]
struct Block<'a> {
    #[serde(borrow)]
    r#type: Str<'a>,
    #[serde(borrow)]
    text: Option<Str<'a>>,
    #[serde(borrow)]
    thinking: Option<Str<'a>>,
    signature: Option<String>,
    #[serde(borrow)]
    id: Option<Str<'a>>,
    #[serde(borrow)]
    name: Option<Str<'a>>,
    input: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Counts {
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
    output_tokens_details: Option<OutputDetails>,
}

#[derive(Deserialize)]
struct OutputDetails {
    thinking_tokens: Option<u64>,
}

#[derive(Default)]
pub(super) struct MessagesReader {
    /// The place in the draft of the block at each index.
    blocks: BTreeMap<u64, usize>,
    /// By place: the input that a call began with, or that a vendor's own tool has streamed.
    inputs: BTreeMap<usize, String>,
    uncached_input: Option<u64>,
}

impl Reader for MessagesReader {
    fn event(&mut self, json: &str, sink: &mut Sink<'_>) -> Result<Flow, Fault> {
        let event: Event = serde_json::from_str(json)?;
        let index = Draft::check_index(event.index.unwrap_or(0))?;
        let lacks = |field| malformed(format!("a stream event lacks its `{field}`"));
        match or_empty(&event.r#type) {
            "content_block_delta" => {
                self.delta(index, &event.delta.ok_or_else(|| lacks("delta"))?, sink)?
            }
            "content_block_start" => {
                let block = event.content_block.ok_or_else(|| lacks("content_block"))?;
                let part = self.block(block, true, sink)?;
                self.blocks.insert(index, part);
            }
            "message_start" if !sink.draft.parts.is_empty() => {
                return Err(malformed("a second message began in the middle of the stream").into());
            }
            "message_start" => {
                self.message(&*event.message.ok_or_else(|| lacks("message"))?, sink)?
            }
            "message_delta" => {
                self.count(event.usage.as_deref(), sink.draft);
                stop(or_empty(&event.delta.and_then(|delta| delta.stop_reason)), sink.draft)?;
            }
            "message_stop" => return Ok(Flow::End),
            "content_block_stop" | "ping" => {}
            _ => return Ok(Flow::Unknown),
        }
        Ok(Flow::More)
    }

    fn whole(&mut self, json: &str, sink: &mut Sink<'_>) -> Result<Flow, Fault> {
        let message: Event = serde_json::from_str(json)?;
        if message.content.is_none() || message.error.is_some() {
            return Ok(Flow::Unknown);
        }
        self.message(&message, sink).map(|()| Flow::End)
    }

    fn reads(&self, event_type: &str) -> bool {
        let blocks = matches!(event_type, "content_block_start" | "content_block_delta");
        blocks || matches!(event_type, "message_start" | "message_delta" | "message_stop")
    }

    fn settle(&mut self, draft: &mut Draft) {
        for (part, input) in std::mem::take(&mut self.inputs) {
            match &mut draft.parts[part] {
                Part::Call(call) if call.arguments.is_empty() => call.arguments = input,
                Part::Opaque { state } => {
                    let block = serde_json::from_str::<Map<_, _>>(state);
                    if let (Ok(mut block), Ok(input)) = (block, serde_json::from_str(&input)) {
                        block.insert("input".to_owned(), input);
                        *state = Value::Object(block).to_string();
                    }
                }
                _ => {}
            }
        }
    }
}

impl MessagesReader {
    fn message(&mut self, message: &Event<'_>, sink: &mut Sink<'_>) -> Result<(), Fault> {
        self.count(message.usage.as_deref(), sink.draft);
        for block in message.content.iter().flatten() {
            self.block(block, false, sink)?;
        }
        Ok(stop(or_empty(&message.stop_reason), sink.draft)?)
    }

    fn block(
        &mut self,
        raw: &RawValue,
        streamed: bool,
        sink: &mut Sink<'_>,
    ) -> Result<usize, Fault> {
        let block: Block = serde_json::from_str(raw.get())?;
        Ok(match &*block.r#type {
            "text" => sink.add(Kind::Text, or_empty(&block.text))?,
            "thinking" => {
                let part = sink.open_reasoning()?;
                sink.append(part, or_empty(&block.thinking))?;
                sink.draft.set_state(part, block.signature.unwrap_or_default())?;
                part
            }
            "redacted_thinking" => {
                let part = sink.open_reasoning()?;
                sink.draft.set_state(part, raw.get().to_owned())?;
                part
            }
            "tool_use" => {
                let part = sink.open(Kind::Call)?;
                sink.name_call(part, or_empty(&block.id), or_empty(&block.name))?;
                let input = json::arguments(block.input)?;
                if !streamed {
                    sink.append(part, &input)?;
                } else if input != "{}" {
                    sink.draft.charge(input.len())?;
                    self.inputs.insert(part, input.into_owned());
                }
                part
            }
            _ => sink.add(Kind::Opaque, raw.get())?,
        })
    }

    fn delta(
        &mut self,
        index: u64,
        delta: &Delta<'_>,
        sink: &mut Sink<'_>,
    ) -> Result<(), ProviderError> {
        let block = self.blocks.get(&index).map(|&part| (part, Kind::of(&sink.draft.parts[part])));
        match (block, delta) {
            (Some((part, Kind::Text)), Delta { text: Some(more), .. })
            | (Some((part, Kind::Reasoning)), Delta { thinking: Some(more), .. })
            | (Some((part, Kind::Call)), Delta { partial_json: Some(more), .. }) => {
                sink.append(part, more)
            }
            (Some((part, Kind::Reasoning)), Delta { signature: Some(more), .. }) => {
                if let (_, Some(Some(signature))) = sink.draft.contents(part) {
                    signature.push_str(more);
                }
                sink.draft.charge(more.len())
            }
            (Some((part, Kind::Opaque)), Delta { partial_json: Some(more), .. }) => {
                self.inputs.entry(part).or_default().push_str(more);
                sink.draft.charge(more.len())
            }
            (_, Delta { text: Some(more), .. }) => sink.extend(Kind::Text, more),
            (_, Delta { partial_json: Some(_), .. }) => {
                Err(malformed("arguments arrived for a tool call that never began"))
            }
            _ => Ok(()),
        }
    }

    /// Counts are running totals, and `input_tokens` leaves out what a cache read or wrote.
    fn count(&mut self, counts: Option<&Counts>, draft: &mut Draft) {
        let (Some(counts), usage) = (counts, &mut draft.usage) else { return };
        // Gateways send 0 for a figure that they gave in the other event.
        let latest = |new: Option<u64>, old: Option<u64>| new.filter(|n| *n > 0).or(old).or(new);
        self.uncached_input = latest(counts.input_tokens, self.uncached_input);
        usage.output_tokens = latest(counts.output_tokens, usage.output_tokens);
        usage.cached_tokens = latest(counts.cache_read_input_tokens, usage.cached_tokens);
        usage.cache_write_tokens =
            latest(counts.cache_creation_input_tokens, usage.cache_write_tokens);
        let thinking = counts.output_tokens_details.as_ref().and_then(|d| d.thinking_tokens);
        usage.reasoning_tokens = latest(thinking, usage.reasoning_tokens);
        let inputs = [self.uncached_input, usage.cached_tokens, usage.cache_write_tokens];
        usage.input_tokens = inputs.into_iter().flatten().reduce(u64::saturating_add);
    }
}

fn stop(reason: &str, draft: &mut Draft) -> Result<(), ProviderError> {
    match reason {
        "" => {}
        "max_tokens" => draft.stop_for(Stop::OutputLimit),
        "model_context_window_exceeded" => draft.stop_for_full_window()?,
        "refusal" => draft.stop_for(Stop::Refusal),
        "pause_turn" => draft.stop_for(Stop::Paused),
        "error" | "network_error" => return Err(stopped_by(500, reason)),
        _ => draft.stop_for(Stop::Finished),
    }
    Ok(())
}
