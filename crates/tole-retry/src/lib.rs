//! Retries for LLM calls: a failure classifier and backoff that obeys server hints and deadlines.
