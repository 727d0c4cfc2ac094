//! Which provider answered when, at a glance.

use console::{Alignment, Term, measure_text_width, pad_str};
use tole_core::{Happening, Moment, Timestamp};

use super::output::width;
use super::text::fit;
use super::{figures, line, paint};

const WIDEST_LABEL: usize = 20;
const WIDEST_ATTEMPT: usize = 12;

struct Attempt<'a> {
    provider: &'a str,
    answered: bool,
    at: Timestamp,
}

/// One row for each provider, with the attempts in order from left to right.
pub(crate) fn strip(moments: &[Moment]) -> String {
    let attempts: Vec<_> = moments.iter().filter_map(attempt).collect();
    let (Some(first), Some(last)) = (attempts.first(), attempts.last()) else {
        return String::new();
    };
    let mut providers = Vec::new();
    for attempt in &attempts {
        if !providers.contains(&attempt.provider) {
            providers.push(attempt.provider);
        }
    }
    let label = |provider: &str| fit(&line(provider), WIDEST_LABEL);
    let indent =
        providers.iter().map(|name| measure_text_width(&label(name))).max().unwrap_or(0) + 2;
    let room = width(&Term::stdout()).saturating_sub(indent).max(1);
    let slices = attempts.chunks(attempts.len().div_ceil(room));
    let repeat = (room / slices.len()).min(WIDEST_ATTEMPT);

    let mut text = String::new();
    for provider in providers {
        text += &pad_str(&label(provider), indent, Alignment::Left, None);
        text.extend(slices.clone().map(|slice| cell(slice, provider, repeat)));
        text.push('\n');
    }
    let (from, to) = (figures::local(first.at, "%T"), figures::local(last.at, "%T"));
    let legend = format!("{from} to {to}   █ answered   ✗ failed   ▒ both");
    text + &format!("{:indent$}{}\n", "", paint::faint(legend))
}

fn attempt(moment: &Moment) -> Option<Attempt<'_>> {
    let (provider, answered) = match &moment.what {
        Happening::Step { provider, .. } => (provider, true),
        Happening::AttemptFailed { provider, .. } => (provider, false),
        _ => return None,
    };
    Some(Attempt { provider, answered, at: moment.at })
}

fn cell(slice: &[Attempt<'_>], provider: &str, repeat: usize) -> String {
    let has =
        |answered| slice.iter().any(|one| one.provider == provider && one.answered == answered);
    let cell = match (has(true), has(false)) {
        (true, false) => paint::good("█".repeat(repeat)),
        (false, true) => paint::bad("✗".repeat(repeat)),
        (true, true) => paint::notable("▒".repeat(repeat)),
        (false, false) => paint::faint("·".repeat(repeat)),
    };
    cell.to_string()
}
