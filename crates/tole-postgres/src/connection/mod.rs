//! The way to the database.

mod pool;
mod tls;
mod url;

use tokio_postgres::Config;
use tokio_postgres_rustls::MakeRustlsConnect;

pub(crate) use pool::{CONNECT_TIMEOUT, Pool, persist, retry_pause, seconds};

/// A server and how to connect to it.
#[derive(Clone)]
pub(crate) struct Target {
    pub config: Config,
    pub tls: MakeRustlsConnect,
}
