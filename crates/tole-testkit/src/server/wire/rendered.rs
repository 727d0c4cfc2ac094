//! A reply's bytes and the places in them.

use std::fmt::Display;
use std::io::Write;
use std::time::Duration;

use bytes::Bytes;
use serde_json::Value;

use super::WireStyle;
use crate::Point;

#[derive(Default)]
pub(crate) struct Rendered {
    pub status: u16,
    pub body: Bytes,
    pub streamed: bool,
    /// The hint to send as a header.
    pub retry_after: Option<Duration>,
    pub keep_alive: &'static str,
    /// Where each event that carries output starts.
    pub pieces: Vec<usize>,
    /// Where each event starts.
    pub(super) events: Vec<usize>,
    /// Where the last output ends, or with none the opening events.
    pub(super) output_end: usize,
}

impl Rendered {
    pub(super) fn plain(status: u16, body: impl Into<Bytes>) -> Self {
        Self { status, body: body.into(), keep_alive: "\n", ..Self::default() }
    }

    pub(crate) fn offset(&self, point: Point) -> usize {
        let length = self.body.len();
        match point {
            Point::Bytes(bytes) => bytes.min(length),
            Point::Pieces(count) | Point::Events(count) if !self.streamed => {
                count.min(1) * length / 2
            }
            Point::Pieces(count) => self.pieces.get(count).copied().unwrap_or(self.output_end),
            Point::Events(count) => self.events.get(count).copied().unwrap_or(length),
        }
    }
}

/// Server-sent events, as they are written.
pub(super) struct Stream {
    style: WireStyle,
    bytes: Vec<u8>,
    places: Rendered,
}

impl Stream {
    pub(super) fn new(style: WireStyle) -> Self {
        let keep_alive = match style {
            WireStyle::Anthropic => "event: ping\ndata: {\"type\": \"ping\"}\n\n",
            _ => ": keep-alive\n\n",
        };
        let places = Rendered { status: 200, streamed: true, keep_alive, ..Rendered::default() };
        Self { style, bytes: Vec::new(), places }
    }

    /// Writes an event with no name.
    pub(super) fn data(&mut self, data: &dyn Display) {
        let end = if self.style == WireStyle::Gemini { "\r\n\r\n" } else { "\n\n" };
        self.write(format_args!("data: {data}{end}"));
    }

    /// Writes a named event. Its data is `fields`, led by the name as `type`.
    pub(super) fn event(&mut self, name: &str, mut fields: Value) {
        if let Some(fields) = fields.as_object_mut() {
            fields.remove("type");
            if self.style == WireStyle::Responses {
                fields.insert("sequence_number".to_owned(), self.places.events.len().into());
            }
        }
        let fields = fields.to_string();
        let rest = fields.trim_start_matches('{');
        let comma = if rest == "}" { "" } else { "," };
        self.write(format_args!("event: {name}\ndata: {{\"type\":\"{name}\"{comma}{rest}\n\n"));
    }

    fn write(&mut self, event: std::fmt::Arguments<'_>) {
        self.places.events.push(self.bytes.len());
        // Writing to memory cannot fail.
        let _ = self.bytes.write_fmt(event);
    }

    /// Marks the events so far as the stream's opening.
    pub(super) fn opened(&mut self) {
        self.places.output_end = self.bytes.len();
    }

    /// Marks the latest event as a piece of output.
    pub(super) fn was_output(&mut self) {
        self.places.pieces.extend(self.places.events.last());
        self.opened();
    }

    pub(super) fn truncate(&mut self, point: Point) {
        self.places.body = self.bytes.clone().into();
        let end = self.places.offset(point);
        self.bytes.truncate(end);
        self.places.events.retain(|start| *start < end);
        self.places.pieces.retain(|start| *start < end);
    }

    pub(super) fn finish(self) -> Rendered {
        Rendered { body: self.bytes.into(), ..self.places }
    }
}
