//! An LLM agent loop that outlives provider outages: tools, retries, failover and durable sessions.
