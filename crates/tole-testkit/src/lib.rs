//! Test LLM agents against faults: a scripted provider and a loopback server for four wire styles.
