//! Errors, in each style's words.

use std::time::Duration;

use serde_json::{Value, json};
use tole_provider::{FailureKind, Usage};

use super::{Dialect, Rendered, Voice, WireStyle};
use crate::step::{Cause, Fault};

pub(crate) struct Problem {
    pub status: u16,
    pub kind: FailureKind,
    pub message: String,
    /// The vendor's code, where the kind and status do not imply one.
    pub code: Option<&'static str>,
    pub retry_after: Option<Duration>,
}

impl Problem {
    pub(crate) fn new(status: u16, message: impl Into<String>) -> Self {
        let kind = FailureKind::from_status(status);
        Self { status, kind, message: message.into(), code: None, retry_after: None }
    }
}

impl Voice<'_> {
    pub(crate) fn problem(&self, fault: &Fault) -> Problem {
        let error = fault.error();
        let status = if error.status == 0 { 500 } else { error.status };
        let mut problem = Problem { kind: error.kind, ..Problem::new(status, &error.message) };
        match (&fault.cause, self.style) {
            (Cause::ContextOverflow, _) => {
                let tokens = Usage::estimate_tokens(self.request.body().len());
                problem = self.overflow(tokens, tokens / 2);
            }
            (Cause::Quota, _) if matches!(self.dialect, Dialect::Mistral | Dialect::DeepSeek) => {
                problem.status = 402;
            }
            (Cause::BadKey, WireStyle::Gemini) => problem.status = 400,
            (Cause::BadKey, WireStyle::Chat | WireStyle::Responses) => {
                problem.message = format!("Incorrect API key provided: {}.", self.masked_key());
            }
            _ => {}
        }
        let message = fault.message.clone().unwrap_or(problem.message);
        Problem { message, retry_after: error.retry_after, ..problem }
    }

    /// The ends of the key, which OpenAI echoes and a client must not pass on.
    fn masked_key(&self) -> String {
        let key = self.request.key().unwrap_or_default();
        let hidden = if key.len() > 16 { 8..key.len() - 4 } else { 0..key.len() };
        key.char_indices().map(|(at, c)| if hidden.contains(&at) { '*' } else { c }).collect()
    }

    pub(crate) fn overflow(&self, tokens: u64, window: u64) -> Problem {
        let message = match (self.style, self.dialect) {
            (WireStyle::Chat, Dialect::Groq) => {
                "Please reduce the length of the messages or completion.".to_owned()
            }
            (WireStyle::Chat, _) => format!(
                "This model's maximum context length is {window} tokens. However, your messages \
                 resulted in {tokens} tokens."
            ),
            (WireStyle::Responses, _) => {
                "Your input exceeds the context window of this model.".to_owned()
            }
            (WireStyle::Anthropic, _) => {
                format!("prompt is too long: {tokens} tokens > {window} maximum")
            }
            (WireStyle::Gemini, _) => format!(
                "The input token count ({tokens}) exceeds the maximum number of tokens allowed \
                 ({window})."
            ),
        };
        Problem { kind: FailureKind::ContextOverflow, ..Problem::new(400, message) }
    }

    pub(crate) fn not_found(&self) -> Problem {
        let head = &self.request.0.head;
        Problem::new(404, format!("Invalid URL ({} {})", head.method, head.uri.path()))
    }

    pub(crate) fn reject(&self, problem: &Problem) -> Rendered {
        let mut rendered =
            Rendered::plain(problem.status, self.error_body(problem, false).to_string());
        rendered.retry_after = problem.retry_after.filter(|_| self.style != WireStyle::Gemini);
        rendered
    }

    pub(super) fn error_body(&self, problem: &Problem, inside_200: bool) -> Value {
        match self.style {
            WireStyle::Anthropic => {
                json!({"type": "error", "error": anthropic(problem), "request_id": self.request_id()})
            }
            WireStyle::Gemini => json!({"error": gemini(problem)}),
            _ if self.dialect == Dialect::Mistral && !inside_200 => {
                let mut error = openai(problem);
                error["object"] = "error".into();
                error["code"] = problem.code.into();
                error
            }
            _ => {
                let mut error = openai(problem);
                // With no HTTP status to go by, gateways put it in the code.
                if inside_200 && error["code"].is_null() {
                    error["code"] = match self.style {
                        WireStyle::Chat => problem.status.into(),
                        _ => error["type"].clone(),
                    };
                }
                json!({"error": error})
            }
        }
    }
}

fn openai(problem: &Problem) -> Value {
    let invalid = "invalid_request_error";
    let (kind, code) = match (problem.kind, problem.status) {
        (FailureKind::Quota, _) => ("insufficient_quota", Some("insufficient_quota")),
        (FailureKind::ContextOverflow, _) => (invalid, Some("context_length_exceeded")),
        (FailureKind::Refusal, _) => (invalid, Some("content_filter")),
        (FailureKind::RateLimited, _) => ("requests", Some("rate_limit_exceeded")),
        (_, 401) => (invalid, Some("invalid_api_key")),
        (_, 503) => ("server_error", Some("server_is_overloaded")),
        (FailureKind::Server, _) | (_, 500..) => ("server_error", None),
        _ => (invalid, None),
    };
    json!({"message": problem.message, "type": kind, "param": null, "code": problem.code.or(code)})
}

fn anthropic(problem: &Problem) -> Value {
    let kind = match problem.status {
        401 => "authentication_error",
        402 => "billing_error",
        403 => "permission_error",
        404 => "not_found_error",
        413 => "request_too_large",
        429 => "rate_limit_error",
        503 | 529 => "overloaded_error",
        504 => "timeout_error",
        500.. => "api_error",
        _ => "invalid_request_error",
    };
    let mut error = json!({"type": kind, "message": problem.message});
    if (problem.kind, problem.status) == (FailureKind::Quota, 429) {
        error["details"] = json!({"error_code": "enforced_spend_limit_reached"});
    }
    error
}

fn gemini(problem: &Problem) -> Value {
    let status = match problem.status {
        401 => "UNAUTHENTICATED",
        403 => "PERMISSION_DENIED",
        404 => "NOT_FOUND",
        402 | 429 => "RESOURCE_EXHAUSTED",
        503 | 529 => "UNAVAILABLE",
        408 | 504 => "DEADLINE_EXCEEDED",
        500.. => "INTERNAL",
        _ => "INVALID_ARGUMENT",
    };
    let mut details = Vec::new();
    let mut detail = |name: &str, field: &str, value: Value| {
        details
            .push(json!({"@type": format!("type.googleapis.com/google.rpc.{name}"), field: value}));
    };
    match (problem.kind, problem.status) {
        (FailureKind::Auth, 400) => detail("ErrorInfo", "reason", "API_KEY_INVALID".into()),
        (kind, 429) => {
            let period = if kind == FailureKind::Quota { "Day" } else { "Minute" };
            let id = format!("GenerateRequestsPer{period}PerProjectPerModel");
            detail("QuotaFailure", "violations", json!([{"quotaId": id}]));
        }
        _ => {}
    }
    if let Some(wait) = problem.retry_after {
        let seconds = wait.as_nanos() as f64 / 1e9;
        detail("RetryInfo", "retryDelay", format!("{seconds}s").into());
    }
    let mut error = json!({"code": problem.status, "message": problem.message, "status": status});
    if !details.is_empty() {
        error["details"] = details.into();
    }
    error
}
