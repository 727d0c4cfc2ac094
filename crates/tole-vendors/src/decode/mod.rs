//! From a response's bytes to output events and a reply.

mod decoder;
mod draft;
mod reading;

pub use decoder::Decoder;
pub(crate) use draft::{Draft, Kind, Sink};
use tole_provider::ProviderError;

/// Reads one reply in one style.
pub(crate) trait Reader: Send + Sync {
    /// Takes the JSON of one event of a stream.
    fn event(&mut self, json: &str, sink: &mut Sink<'_>) -> Result<Flow, Fault>;

    /// Takes a reply that came as one JSON body.
    fn whole(&mut self, json: &str, sink: &mut Sink<'_>) -> Result<Flow, Fault>;

    /// Whether events of this type are read. Others are skipped, whatever they hold.
    fn reads(&self, event_type: &str) -> bool {
        event_type == "message"
    }

    /// Whether `data: [DONE]` ends the stream. Gateways add it to styles in which it means nothing.
    fn ends_at_done(&self) -> bool {
        false
    }

    /// Whether the reply is whole if the stream ends here without a last event.
    fn may_end(&self, _: &Draft) -> bool {
        false
    }

    /// Puts into the draft whatever was gathered beside it.
    fn settle(&mut self, _: &mut Draft) {}
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Flow {
    More,
    /// That was the style's last event.
    End,
    /// The JSON is nothing that this style knows.
    Unknown,
}

pub(crate) enum Fault {
    /// The JSON reports an error of the vendor's.
    Reported,
    Json(serde_json::Error),
    Failed(ProviderError),
}

impl From<serde_json::Error> for Fault {
    fn from(error: serde_json::Error) -> Self {
        Self::Json(error)
    }
}

impl From<ProviderError> for Fault {
    fn from(error: ProviderError) -> Self {
        Self::Failed(error)
    }
}

pub(crate) fn malformed(message: impl Into<String>) -> ProviderError {
    ProviderError::new(tole_provider::FailureKind::Malformed, message)
}

/// A failure that a vendor dresses as a reason for stopping.
pub(crate) fn stopped_by(status: u16, reason: &str) -> ProviderError {
    ProviderError::from_status(status, format!("the model stopped with `{reason}`"))
}
