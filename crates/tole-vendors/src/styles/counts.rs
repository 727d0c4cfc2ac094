//! Token counts as OpenAI's two styles report them.

use serde::Deserialize;
use tole_provider::Usage;

#[derive(Deserialize)]
pub(super) struct Counts {
    prompt_tokens: Option<u64>,
    input_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    output_tokens: Option<u64>,
    total_tokens: Option<u64>,
    prompt_tokens_details: Option<Details>,
    input_tokens_details: Option<Details>,
    completion_tokens_details: Option<Details>,
    output_tokens_details: Option<Details>,
    prompt_cache_hit_tokens: Option<u64>,
    reasoning_tokens: Option<u64>,
}

#[derive(Deserialize, Default, Clone, Copy)]
struct Details {
    cached_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
    audio_tokens: Option<u64>,
    reasoning_tokens: Option<u64>,
}

impl Counts {
    /// Each report is a running total, so it replaces the figures that it has.
    pub(super) fn overwrite(&self, usage: &mut Usage) {
        let input = self.prompt_tokens.or(self.input_tokens);
        let output = self.completion_tokens.or(self.output_tokens);
        let of_input = self.prompt_tokens_details.or(self.input_tokens_details).unwrap_or_default();
        let of_output = self.completion_tokens_details.or(self.output_tokens_details);
        let reasoning = of_output.and_then(|details| details.reasoning_tokens);
        // Some vendors count reasoning only in the total. Mistral does that with input audio.
        let rest = self.total_tokens.zip(input).and_then(|(total, input)| total.checked_sub(input));
        let rest = rest.map(|rest| rest.saturating_sub(of_input.audio_tokens.unwrap_or(0)));
        usage.input_tokens = input.or(usage.input_tokens);
        usage.output_tokens =
            output.map(|output| output.max(rest.unwrap_or(0))).or(usage.output_tokens);
        usage.cached_tokens =
            of_input.cached_tokens.or(self.prompt_cache_hit_tokens).or(usage.cached_tokens);
        usage.cache_write_tokens = of_input.cache_write_tokens.or(usage.cache_write_tokens);
        usage.reasoning_tokens = reasoning.or(self.reasoning_tokens).or(usage.reasoning_tokens);
    }
}
