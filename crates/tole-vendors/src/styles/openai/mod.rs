//! OpenAI Chat Completions.

mod chunk;
mod reply;
mod request;

pub(super) use request::Chat;

crate::driver::named_provider!(OpenAiProvider, OpenAI, "OpenAI Chat Completions");
