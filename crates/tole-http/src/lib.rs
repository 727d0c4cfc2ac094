//! A lean HTTP transport for LLM calls: pooling, TLS, HTTP/2, proxies, timeouts, size limits and SSE.
