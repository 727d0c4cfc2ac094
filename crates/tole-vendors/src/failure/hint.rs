//! How long a server asks to be left alone.

use std::time::Duration;

use jiff::fmt::rfc2822::DateTimeParser;
use jiff::{SignedDuration, Timestamp};

/// No quota's period is longer than a month, so a longer hint is a mistake.
const LONGEST: Duration = Duration::from_secs(32 * 24 * 3600);

/// The headers that say what is left of a budget, and when it is refilled.
const BUCKETS: [(&str, &str); 6] = [
    ("x-ratelimit-remaining-requests", "x-ratelimit-reset-requests"),
    ("x-ratelimit-remaining-tokens", "x-ratelimit-reset-tokens"),
    ("anthropic-ratelimit-requests-remaining", "anthropic-ratelimit-requests-reset"),
    ("anthropic-ratelimit-tokens-remaining", "anthropic-ratelimit-tokens-reset"),
    ("anthropic-ratelimit-input-tokens-remaining", "anthropic-ratelimit-input-tokens-reset"),
    ("anthropic-ratelimit-output-tokens-remaining", "anthropic-ratelimit-output-tokens-reset"),
];

pub(super) fn of_headers<'a>(header: &impl Fn(&str) -> Option<&'a str>) -> Option<Duration> {
    let millis = header("retry-after-ms").and_then(|ms| seconds(ms.parse::<f64>().ok()? / 1e3));
    millis.or_else(|| wait(header("retry-after")?, header))
}

/// When the last of the empty budgets is refilled.
pub(super) fn of_buckets<'a>(header: &impl Fn(&str) -> Option<&'a str>) -> Option<Duration> {
    let empty = BUCKETS.iter().filter(|(remaining, _)| header(remaining) == Some("0"));
    empty.filter_map(|(_, reset)| wait(header(reset)?, header)).max().filter(|wait| !wait.is_zero())
}

pub(super) fn of_message(message: &str) -> Option<Duration> {
    after_phrase(message, &["try again in ", "retry after ", "retry in "])
}

/// Groq's daily budgets refill by the minute, and it says when. Gemini's "retry in" is no such promise.
pub(super) fn of_spent(message: &str) -> Option<Duration> {
    after_phrase(message, &["try again in "])
}

pub(super) fn until_epoch_ms(text: &str) -> Option<Duration> {
    between(Timestamp::now(), Timestamp::from_millisecond(text.parse().ok()?).ok()?)
}

/// Reads `12.5s`, `9m38.016s` or `45 seconds`.
pub(super) fn duration(text: &str) -> Option<Duration> {
    let duration = Duration::try_from(text.parse::<SignedDuration>().ok()?).ok()?;
    (duration <= LONGEST).then_some(duration)
}

fn after_phrase(message: &str, phrases: &[&str]) -> Option<Duration> {
    let message = message.to_lowercase();
    let (_, rest) = phrases.iter().find_map(|phrase| message.split_once(phrase))?;
    let mut words =
        rest.split_whitespace().map(|word| word.trim_end_matches(|c: char| !c.is_alphanumeric()));
    let first = words.next()?;
    duration(first).or_else(|| duration(&format!("{first} {}", words.next()?)))
}

/// Reads seconds, a duration or a date. A date is measured by the server's clock if it sent one.
fn wait<'a>(text: &str, header: &impl Fn(&str) -> Option<&'a str>) -> Option<Duration> {
    if let Ok(number) = text.parse() {
        return seconds(number);
    }
    let date =
        |text: &str| DateTimeParser::new().parse_timestamp(text).or_else(|_| text.parse()).ok();
    duration(text).or_else(|| {
        between(header("date").and_then(date).unwrap_or_else(Timestamp::now), date(text)?)
    })
}

fn between(now: Timestamp, then: Timestamp) -> Option<Duration> {
    seconds(then.duration_since(now).as_secs_f64())
}

fn seconds(number: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(number).ok().filter(|wait| *wait <= LONGEST)
}
