//! Failover for LLM calls: a chain of providers with shared health, races and pacing.
