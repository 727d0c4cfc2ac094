//! LLM providers for OpenAI Chat Completions, OpenAI Responses, Anthropic Messages and Gemini.
