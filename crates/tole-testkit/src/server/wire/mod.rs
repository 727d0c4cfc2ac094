//! Words a step in a wire style.

mod anthropic;
mod chat;
mod gemini;
mod problem;
mod rendered;
mod responses;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};
use tole_provider::Usage;

pub(super) use problem::Problem;
pub(super) use rendered::Rendered;
use rendered::Stream;

use super::Received;
use crate::step::{Answer, Block, Break, Cause, Plan};

/// Fixed, so that the same request always gets a reply of the same length.
const CREATED: u64 = 1_798_761_600;

/// An API that the server speaks. The end of a request's path chooses it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum WireStyle {
    /// OpenAI Chat Completions, at `/chat/completions`.
    Chat,
    /// OpenAI Responses, at `/responses`.
    Responses,
    /// Anthropic Messages, at `/messages`.
    Anthropic,
    /// Gemini, at `/models/MODEL:generateContent` and `:streamGenerateContent`.
    Gemini,
}

impl WireStyle {
    /// Every style.
    pub const ALL: [Self; 4] = [Self::Chat, Self::Responses, Self::Anthropic, Self::Gemini];

    pub(super) fn of_path(path: &str) -> Option<Self> {
        let endings = [
            ("/chat/completions", Self::Chat),
            ("/responses", Self::Responses),
            ("/messages", Self::Anthropic),
            (":generateContent", Self::Gemini),
            (":streamGenerateContent", Self::Gemini),
        ];
        endings.into_iter().find(|(ending, _)| path.ends_with(ending)).map(|(_, style)| style)
    }
}

/// Whose Chat Completions the server speaks, and in strict mode whose rules it applies.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dialect {
    /// A compatible server: `reasoning_content`, and only the rules that all vendors share.
    #[default]
    Generic,
    /// OpenAI: hidden reasoning, ids of at most 40 characters, `max_completion_tokens`.
    OpenAi,
    /// Mistral: reasoning in a content array, ids of nine characters, no user after a tool.
    Mistral,
    /// Groq: `reasoning`, and no unknown fields.
    Groq,
    /// DeepSeek: `reasoning_content`, which must come back with tool calls.
    DeepSeek,
}

/// Speaks to one request.
pub(super) struct Voice<'a> {
    pub request: &'a Received,
    pub style: WireStyle,
    pub dialect: Dialect,
    /// Tells this server's ids and signatures from any other's.
    port: u16,
    number: usize,
}

/// The little of a request that shapes its reply.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Asked {
    model: String,
    stream: Option<bool>,
    stream_options: Value,
}

/// An answer and what its envelope needs.
struct Draft<'a> {
    voice: &'a Voice<'a>,
    answer: &'a Answer,
    asked: Asked,
    usage: Usage,
}

impl<'a> Voice<'a> {
    pub(super) fn new(request: &'a Received, dialect: Dialect, port: u16, number: usize) -> Self {
        let style = request.style().unwrap_or(WireStyle::Chat);
        let dialect = if style == WireStyle::Chat { dialect } else { Dialect::Generic };
        Self { request, style, dialect, port, number }
    }

    pub(super) fn render(&self, plan: &Plan) -> Arc<Rendered> {
        if !plan.http.prerendered {
            return Arc::new(self.render_anew(plan));
        }
        let body = self.request.body();
        let mut values = memchr::memmem::find_iter(body, br#""stream":"#).map(|at| &body[at + 9..]);
        let streamed = self.streams_by_path()
            || values.any(|rest| rest.trim_ascii_start().starts_with(b"true"));
        let key = hash((self.port, self.request.style(), self.dialect, streamed));
        plan.rendered.with(key, |kept: &mut Option<Arc<Rendered>>| {
            Arc::clone(kept.get_or_insert_with(|| Arc::new(self.render_anew(plan))))
        })
    }

    fn render_anew(&self, plan: &Plan) -> Rendered {
        match plan.fault.as_ref().map(|fault| (fault, &fault.cause)) {
            Some((fault, Cause::Raw { status, body })) => Rendered {
                retry_after: fault.retry_after,
                ..Rendered::plain(*status, body.clone())
            },
            None if self.request.style().is_none() => self.reject(&self.not_found()),
            None | Some((_, Cause::Malformed)) => self.answer(plan),
            Some((fault, _)) => self.reject(&self.problem(fault)),
        }
    }

    fn answer(&self, plan: &Plan) -> Rendered {
        let mut asked: Asked = serde_json::from_slice(self.request.body()).unwrap_or_default();
        if let Some(model) = self.request.model_in_path() {
            asked.model = model.to_owned();
        }
        let streamed = (self.streams_by_path() || asked.stream == Some(true)) && !plan.http.plain;
        let usage = plan.answer.usage(self.request.body().len());
        let draft = Draft { voice: self, answer: &plan.answer, asked, usage };
        let malformed = plan.fault.is_some();
        let failure = match &plan.interruption {
            Some((point, Break::Fail(fault))) => Some((*point, self.problem(fault))),
            _ => None,
        };
        if !streamed {
            let body = match (failure, self.style) {
                (Some((_, problem)), _) => self.error_body(&problem, true),
                (None, _) if malformed => self.malformed_body(),
                (None, WireStyle::Chat) => chat::plain(&draft),
                (None, WireStyle::Responses) => responses::plain(&draft),
                (None, WireStyle::Anthropic) => anthropic::plain(&draft),
                (None, WireStyle::Gemini) => gemini::plain(&draft),
            };
            return Rendered::plain(200, body.to_string());
        }
        let mut stream = Stream::new(self.style);
        if malformed {
            self.malformed_event(&mut stream);
        }
        match self.style {
            WireStyle::Chat => chat::stream(&draft, &mut stream),
            WireStyle::Responses => responses::stream(&draft, &mut stream),
            WireStyle::Anthropic => anthropic::stream(&draft, &mut stream),
            WireStyle::Gemini => gemini::stream(&draft, &mut stream),
        }
        if let Some((point, problem)) = failure {
            stream.truncate(point);
            let error = self.error_body(&problem, true);
            match self.style {
                WireStyle::Chat | WireStyle::Gemini => stream.data(&error),
                WireStyle::Anthropic => stream.event("error", error),
                WireStyle::Responses => responses::fail(&draft, error, &mut stream),
            }
        }
        stream.finish()
    }

    /// Valid JSON with a number where the style needs its output.
    fn malformed_body(&self) -> Value {
        match self.style {
            WireStyle::Chat => json!({"choices": 42}),
            WireStyle::Responses => json!({"status": "completed", "output": 42}),
            WireStyle::Anthropic => json!({"type": "message", "content": 42}),
            WireStyle::Gemini => json!({"candidates": 42}),
        }
    }

    fn malformed_event(&self, stream: &mut Stream) {
        match self.style {
            WireStyle::Chat | WireStyle::Gemini => stream.data(&self.malformed_body()),
            WireStyle::Responses => {
                stream.event("response.output_text.delta", json!({"delta": 42}))
            }
            WireStyle::Anthropic => stream.event("content_block_delta", json!({"delta": 42})),
        }
    }

    fn streams_by_path(&self) -> bool {
        self.request.0.head.uri.path().ends_with(":streamGenerateContent")
    }

    pub(super) fn request_id(&self) -> String {
        self.id("req_", 0, 24)
    }

    /// An id for the reply's block at `index`, with `length` characters after the prefix.
    fn id(&self, prefix: &str, index: usize, length: usize) -> String {
        prefix.to_owned() + &scramble((self.port, self.number, prefix, index), length)
    }

    /// A signature that only this server gives `content`. It is also valid base64.
    pub(super) fn sign(&self, content: &str) -> String {
        scramble((self.port, self.style, content), 96)
    }
}

impl Draft<'_> {
    fn calls_tools(&self) -> bool {
        self.answer.blocks.iter().any(|block| matches!(block, Block::Call { .. }))
    }

    /// Input, output, cached and reasoning tokens, unless the answer reports no usage.
    fn tokens(&self) -> Option<[u64; 4]> {
        let Usage { input_tokens, output_tokens, cached_tokens, reasoning_tokens, .. } = self.usage;
        let figures = [input_tokens, output_tokens, cached_tokens, reasoning_tokens];
        (!self.usage.is_empty()).then(|| figures.map(Option::unwrap_or_default))
    }
}

/// Gemini models before the third give calls no ids and ask for no signatures.
pub(super) fn is_early_gemini(model: &str) -> bool {
    model.starts_with("gemini-1") || model.starts_with("gemini-2")
}

/// Arguments for the styles that send them as JSON. What is not JSON goes as a string.
fn arguments_value(arguments: &str) -> Value {
    match arguments {
        "" => json!({}),
        _ => serde_json::from_str(arguments).unwrap_or_else(|_| arguments.into()),
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn scramble(seed: impl Hash, length: usize) -> String {
    let mut random = fastrand::Rng::with_seed(hash(seed));
    std::iter::repeat_with(|| random.alphanumeric()).take(length).collect()
}
