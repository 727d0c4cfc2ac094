//! Any error response can be classified, and its hint waited on or refused.
#![no_main]

use tole_core::http::http::{HeaderMap, HeaderName, HeaderValue};
use tole_core::retry::{LONGEST_HINT, RetryPolicy};
use tole_core::vendors::classify;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // Header lines as on the wire, up to the first line that is none; the rest is the body.
    let (mut headers, mut body) = (HeaderMap::new(), input);
    for line in input.split_inclusive(|byte| *byte == b'\n').take(50) {
        let mut halves = line.splitn(2, |byte| *byte == b':').map(<[u8]>::trim_ascii);
        let (Some(Ok(name)), Some(Ok(value))) =
            (halves.next().map(HeaderName::from_bytes), halves.next().map(HeaderValue::from_bytes))
        else {
            break;
        };
        headers.append(name, value);
        body = &body[line.len()..];
    }
    for status in [400, 413, 429, 503] {
        let error = classify(status, &headers, body);
        assert!(error.to_string().starts_with("LLM "));
        if let Some(wait) = RetryPolicy::default().decide(&error, 0, None, 1.0) {
            assert!(wait >= error.retry_after.unwrap_or_default() && wait <= LONGEST_HINT * 5 / 4);
        }
    }
});
