//! The tools of an MCP server as tole tools.
