//! Handing JSON to a style's reader, and naming what goes wrong.

use serde::Deserialize;
use serde::de::IgnoredAny;
use tole_http::{SseEvent, SseParser};
use tole_provider::{Events, FailureKind, ProviderError};

use super::draft::{MAX_DEPTH, too_deep};
use super::{Draft, Fault, Flow, Reader, Sink, malformed};
use crate::failure::{Envelope, Head};
use crate::json;

const EXCERPT: usize = 2000;

pub(super) struct Reading {
    pub(super) head: Head,
    pub(super) reader: Box<dyn Reader>,
    pub(super) draft: Draft,
}

impl Reading {
    pub(super) fn event(
        &mut self,
        event: SseEvent<'_>,
        events: &dyn Events,
    ) -> Result<Flow, ProviderError> {
        let data = event.data.trim_ascii();
        match data {
            _ if event.name == b"error" => return Err(self.reported(data)),
            b"" => return Ok(Flow::More),
            b"[DONE]" => return self.done(),
            _ => {}
        }
        let json = text_of(data)?;
        let mut sink = Sink { draft: &mut self.draft, events };
        match self.reader.event(json, &mut sink) {
            Ok(Flow::Unknown) => self.check_for_error(data).map(|()| Flow::More),
            Ok(flow) => Ok(flow),
            Err(Fault::Json(_)) if self.skips(event.name, json) => {
                self.check_for_error(data).map(|()| Flow::More)
            }
            Err(fault) => Err(self.explain(fault, json)),
        }
    }

    fn skips(&self, name: &[u8], json: &str) -> bool {
        #[derive(Deserialize)]
        struct Typed {
            r#type: String,
        }
        let event_type = serde_json::from_str(json).map_or_else(
            |_| String::from_utf8_lossy(name).into_owned(),
            |typed: Typed| typed.r#type,
        );
        !event_type.is_empty() && !self.reader.reads(&event_type)
    }

    fn done(&self) -> Result<Flow, ProviderError> {
        let draft = &self.draft;
        if !self.reader.ends_at_done() {
            Ok(Flow::More)
        } else if draft.stop.is_none() && (draft.parts.is_empty() || draft.has_broken_arguments()) {
            Err(dropped())
        } else {
            Ok(Flow::End)
        }
    }

    pub(super) fn end_of_stream(
        &mut self,
        parser: &mut SseParser,
        events: &dyn Events,
    ) -> Result<(), ProviderError> {
        // Some servers leave out the last blank line; but what is left may also be half an event.
        if let Some(event) = parser.unfinished() {
            if event.data != b"[DONE]" && serde_json::from_slice::<IgnoredAny>(event.data).is_err()
            {
                return Err(dropped());
            }
            if self.event(event, events)? == Flow::End {
                return Ok(());
            }
        }
        self.check_for_error(parser.stray_lines())?;
        if self.reader.may_end(&self.draft) { Ok(()) } else { Err(dropped()) }
    }

    pub(super) fn whole(&mut self, body: &[u8], events: &dyn Events) -> Result<(), ProviderError> {
        let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
        let outcome = text_of(body).and_then(|json| {
            match self.reader.whole(json, &mut Sink { draft: &mut self.draft, events }) {
                Ok(Flow::Unknown) => Err(self.unexpected("it holds no answer", json)),
                Ok(_) => Ok(()),
                Err(_) if ends_early(body) => Err(dropped()),
                Err(fault) => Err(self.explain(fault, json)),
            }
        });
        let cut_in_a_character = || str::from_utf8(body).is_err_and(|e| e.error_len().is_none());
        outcome.map_err(|error| if cut_in_a_character() { dropped() } else { error })
    }

    fn explain(&self, fault: Fault, json: &str) -> ProviderError {
        match fault {
            Fault::Reported => self.reported(json.as_bytes()),
            Fault::Json(error) => self.unexpected(&error.to_string(), json),
            Fault::Failed(error) => error,
        }
    }

    fn unexpected(&self, cause: &str, json: &str) -> ProviderError {
        self.check_for_error(json.as_bytes()).err().unwrap_or_else(|| {
            let [cause, json] = [cause, json].map(|text| &text[..text.floor_char_boundary(EXCERPT)]);
            malformed(format!(
                "the reply is not in the expected style; check `style` and `base_url` ({cause}): {json}"
            ))
        })
    }

    pub(super) fn reported(&self, body: &[u8]) -> ProviderError {
        self.head.judge(&Envelope::read(body))
    }

    fn check_for_error(&self, data: &[u8]) -> Result<(), ProviderError> {
        match (!data.is_empty()).then(|| Envelope::read(data)) {
            Some(envelope) if envelope.is_error => Err(self.head.judge(&envelope)),
            _ => Ok(()),
        }
    }
}

fn text_of(bytes: &[u8]) -> Result<&str, ProviderError> {
    let json = str::from_utf8(bytes).map_err(|_| malformed("the reply is not UTF-8"))?;
    if json::is_deeper_than(MAX_DEPTH, json) { Err(too_deep()) } else { Ok(json) }
}

/// Whether `body` is the start of some JSON.
fn ends_early(body: &[u8]) -> bool {
    let wants_more =
        |json: &[u8]| serde_json::from_slice::<IgnoredAny>(json).is_err_and(|e| e.is_eof());
    // serde_json calls a number that is cut after its sign or point invalid, not unfinished.
    wants_more(body) || wants_more(&[body, b"0"].concat())
}

fn dropped() -> ProviderError {
    ProviderError::new(FailureKind::DroppedStream, "the reply ended before it was complete")
}
