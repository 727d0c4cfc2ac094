//! Anthropic Messages.

mod reply;
mod request;

pub(super) use request::Messages;

crate::driver::named_provider!(AnthropicProvider, Anthropic, "Anthropic Messages");
