//! A server's options.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use secrecy::SecretString;

use super::listen::Listener;
use super::{Dialect, Server, Shared};
use crate::Script;

/// Sets up a [`Server`]. A request that these options turn away uses up no step of the script.
///
/// Limits count a request's tokens as a quarter of its body's bytes, as estimated usage does.
///
/// ```
/// use tole_testkit::{Dialect, Server, Step};
///
/// let mistral = Server::builder().strict().dialect(Dialect::Mistral).key("secret");
/// let server = mistral.start(Step::text("Bonjour."))?;
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct ServerBuilder {
    port: u16,
    pub(super) strict: bool,
    pub(super) dialect: Dialect,
    pub(super) key: Option<SecretString>,
    pub(super) context_window: Option<u64>,
    pub(super) request_limit: Option<usize>,
    pub(super) token_limit: Option<u64>,
    pub(super) minute: Option<Duration>,
    pub(super) unrecorded: bool,
    pub(super) tls: bool,
}

impl ServerBuilder {
    /// Listens on this port in place of a free one.
    pub fn port(self, port: u16) -> Self {
        Self { port, ..self }
    }

    /// Rejects requests that the style's vendor is known to reject.
    pub fn strict(self) -> Self {
        Self { strict: true, ..self }
    }

    /// Speaks Chat Completions as this vendor does.
    pub fn dialect(self, dialect: Dialect) -> Self {
        Self { dialect, ..self }
    }

    /// Requires this key, where the request's style carries one.
    pub fn key(self, key: impl Into<String>) -> Self {
        Self { key: Some(key.into().into()), ..self }
    }

    /// Gives the style's overflow error to a request of more tokens than this.
    pub fn context_window(self, tokens: u64) -> Self {
        Self { context_window: Some(tokens), ..self }
    }

    /// Answers 429, with a retry hint, beyond this many requests in the last minute.
    pub fn requests_per_minute(self, requests: usize) -> Self {
        Self { request_limit: Some(requests), ..self }
    }

    /// Answers 429, with a retry hint, beyond this many input tokens in the last minute.
    pub fn tokens_per_minute(self, tokens: u64) -> Self {
        Self { token_limit: Some(tokens), ..self }
    }

    /// Shortens the minute of those limits, so that a test need not wait one out.
    pub fn minute(self, length: Duration) -> Self {
        Self { minute: Some(length), ..self }
    }

    /// Keeps no requests, for benchmarks and long runs. Counts remain.
    pub fn unrecorded(self) -> Self {
        Self { unrecorded: true, ..self }
    }

    /// Serves HTTP/2 and HTTP/1.1 over TLS as `127.0.0.1` and `localhost`; see [`Server::ca_pem`].
    #[cfg(feature = "tls")]
    pub fn tls(self) -> Self {
        Self { tls: true, ..self }
    }

    /// Starts the server. It is listening when this returns.
    ///
    /// # Errors
    /// If the port is taken, or the server's thread or certificates cannot be made.
    pub fn start(self, script: impl Into<Script>) -> io::Result<Server> {
        let (listener, shared) = Listener::start(self.port, |addr| {
            Ok(Arc::new(Shared {
                #[cfg(feature = "tls")]
                tls: self
                    .tls
                    .then(super::tls::Identity::new)
                    .transpose()
                    .map_err(io::Error::other)?,
                options: self,
                addr,
                script: script.into().into(),
                requests: Default::default(),
                window: Default::default(),
                counts: Default::default(),
                close_all: Default::default(),
            }))
        })?;
        Ok(Server { shared, listener })
    }
}
