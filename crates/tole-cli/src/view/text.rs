//! Keeps text from driving the terminal.

/// Control characters, and those that reorder what is shown.
pub(super) fn is_unsafe(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The text with its lines and tabs, and other control characters written out.
pub(crate) fn plain(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\n' | '\t' => shown.push(character),
            '\r' => {}
            _ if is_unsafe(character) => shown.extend(character.escape_unicode()),
            _ => shown.push(character),
        }
    }
    shown
}

/// Like [`plain`], on one line, so that it cannot pass for further lines of ours.
pub(crate) fn line(text: &str) -> String {
    plain(text.trim()).replace(['\n', '\t'], " ")
}

pub(super) fn fit(text: &str, width: usize) -> String {
    match console::measure_text_width(text) <= width {
        true => text.to_owned(),
        false => console::truncate_str(text, width.max(1), "…").into_owned(),
    }
}
