//! Gemini `generateContent`.

mod reply;
mod request;

pub(super) use request::Gemini;

crate::driver::named_provider!(GeminiProvider, Gemini, "Gemini `generateContent`");
