//! The kit, through its public interface.

#[cfg(feature = "server")]
mod client;
#[cfg(feature = "server")]
mod faults;
mod scripted;
#[cfg(feature = "server")]
mod server;
#[cfg(feature = "server")]
mod strict;
#[cfg(feature = "tls")]
mod tls;
