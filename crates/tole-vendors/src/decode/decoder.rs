//! Framing a response, and deciding whether it was whole.

use std::ops::ControlFlow;

use http::HeaderMap;
use http::header::CONTENT_TYPE;
use tole_http::SseParser;
use tole_provider::{Events, ProviderError, Reply};

use super::reading::Reading;
use super::{Draft, Flow, malformed};
use crate::failure::{Head, Secrets};
use crate::styles::{self, Dialect};
use crate::{Limits, Style, TargetError};

/// How many bytes of stream a byte of output may take. A stream of nothing but filler ends at
/// `reply_bytes`, long before `stream_bytes`.
const MAX_OVERHEAD: u64 = 4096;

/// Reads a reply from a status, headers and the body's bytes, with no socket.
///
/// The providers read every response through this, so it serves to replay recorded traffic, to fuzz,
/// or to decode what another HTTP client received.
///
/// ```
/// # #[cfg(feature = "openai")] {
/// use tole_provider::IgnoreEvents;
/// use tole_vendors::{Decoder, Limits, Style};
///
/// let mut headers = http::HeaderMap::new();
/// headers.insert("content-type", "text/event-stream".parse()?);
/// let mut decoder = Decoder::new(Style::OpenAI, 200, &headers, Limits::default())?;
/// for piece in [r#"data: {"choices":[{"delta":{"con"#, "tent\":\"hi\"}}]}\n\ndata: [DONE]\n\n"] {
///     if decoder.feed(piece.as_bytes(), &IgnoreEvents).is_break() {
///         break;
///     }
/// }
/// assert_eq!(decoder.finish(&IgnoreEvents)?.message.text(), "hi");
/// # }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Decoder {
    framing: Framing,
    reading: Reading,
    read: u64,
    limits: Limits,
    /// Set once no further byte matters.
    outcome: Option<Result<(), ProviderError>>,
}

enum Framing {
    Stream(SseParser),
    Body(Vec<u8>),
}

impl Decoder {
    /// Begins to read a response. Its content type says whether it is a stream.
    ///
    /// # Errors
    /// The style's feature is off.
    pub fn new(
        style: Style,
        status: u16,
        headers: &HeaderMap,
        limits: Limits,
    ) -> Result<Self, TargetError> {
        Ok(Self::of(styles::dialect(style)?, status, headers, limits))
    }

    pub(crate) fn of(
        dialect: &dyn Dialect,
        status: u16,
        headers: &HeaderMap,
        limits: Limits,
    ) -> Self {
        const STREAM: &[u8] = b"text/event-stream";
        let head = Head::read(status, headers);
        let media_type = headers.get(CONTENT_TYPE).and_then(|v| v.as_bytes().get(..STREAM.len()));
        let framing =
            if head.is_success() && media_type.is_some_and(|t| t.eq_ignore_ascii_case(STREAM)) {
                Framing::Stream(SseParser::new(limits.reply_bytes))
            } else {
                Framing::Body(Vec::new())
            };
        let reading =
            Reading { head, reader: dialect.reader(), draft: Draft::new(limits.reply_bytes) };
        Self { framing, reading, read: 0, limits, outcome: None }
    }

    /// Takes the next bytes and reports the output in them. It breaks once the outcome is certain;
    /// further bytes are ignored.
    pub fn feed(&mut self, bytes: &[u8], events: &dyn Events) -> ControlFlow<()> {
        if self.outcome.is_none() {
            self.outcome = match self.take(bytes, events) {
                Ok(Flow::End) => Some(Ok(())),
                Ok(_) => return ControlFlow::Continue(()),
                Err(error) => Some(Err(error)),
            };
        }
        ControlFlow::Break(())
    }

    /// Says that the transport failed. That is the outcome, unless one is already certain.
    pub fn interrupt(&mut self, error: ProviderError) {
        if self.reading.head.is_success() {
            self.outcome.get_or_insert(Err(error));
        }
    }

    /// Ends the response. A reply that came as one JSON body reports its output now.
    ///
    /// The reply has no origin, so its opaque state goes back to nobody until you give it one.
    ///
    /// # Errors
    /// The vendor's error; `DroppedStream` if the reply stops short of its style's normal end;
    /// `Malformed` if it is not what the style allows or is over a limit.
    pub fn finish(mut self, events: &dyn Events) -> Result<Reply, ProviderError> {
        self.conclude(events).map_err(|error| Secrets::default().clean(error))
    }

    /// [`finish`](Self::finish), with the error not yet scrubbed.
    pub(crate) fn conclude(&mut self, events: &dyn Events) -> Result<Reply, ProviderError> {
        let reading = &mut self.reading;
        let outcome = match (self.outcome.take(), &mut self.framing) {
            (_, Framing::Body(body)) if !reading.head.is_success() => Err(reading.reported(body)),
            (Some(outcome), _) => outcome,
            (None, Framing::Body(body)) => reading.whole(body, events),
            (None, Framing::Stream(parser)) => reading.end_of_stream(parser, events),
        };
        let reply = outcome.and_then(|()| {
            reading.reader.settle(&mut reading.draft);
            reading.draft.take_reply()
        });
        reply.map_err(|mut error| {
            error.usage = reading.draft.usage;
            reading.head.stamp(error)
        })
    }

    pub(crate) fn has_failed(&self) -> bool {
        matches!(self.outcome, Some(Err(_))) || !self.reading.head.is_success()
    }

    /// If the reply would be whole were the stream to end now, a figure that changes when it grows.
    pub(crate) fn whole_at(&self) -> Option<usize> {
        let Reading { reader, draft, .. } = &self.reading;
        reader.may_end(draft).then_some(draft.kept)
    }

    fn take(&mut self, mut bytes: &[u8], events: &dyn Events) -> Result<Flow, ProviderError> {
        let Limits { reply_bytes, stream_bytes, error_bytes } = self.limits;
        self.read += bytes.len() as u64;
        match &mut self.framing {
            Framing::Body(body) if !self.reading.head.is_success() => {
                body.extend_from_slice(&bytes[..bytes.len().min(error_bytes - body.len())]);
                return Ok(if body.len() == error_bytes { Flow::End } else { Flow::More });
            }
            Framing::Body(body) if body.len() + bytes.len() <= reply_bytes => {
                body.extend_from_slice(bytes);
            }
            Framing::Body(_) => {}
            Framing::Stream(parser) => {
                while let Some(event) = parser.next_event(&mut bytes)? {
                    if self.reading.event(event, events)? == Flow::End {
                        return Ok(Flow::End);
                    }
                }
            }
        }
        let earned = (self.reading.draft.kept as u64).saturating_mul(MAX_OVERHEAD);
        let allowed = earned.saturating_add(reply_bytes as u64).min(stream_bytes);
        if self.read > allowed {
            return Err(malformed(format!("the response is over the limit of {allowed} bytes")));
        }
        Ok(Flow::More)
    }
}

impl std::fmt::Debug for Decoder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Decoder").field("read", &self.read).finish_non_exhaustive()
    }
}
