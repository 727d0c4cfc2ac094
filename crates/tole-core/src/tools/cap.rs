//! Keeps a result from flooding the context window.

/// Cuts the middle out of a text longer than `most` bytes, since errors and totals come last.
pub(crate) fn cap(text: &mut String, most: usize) {
    if text.len() <= most {
        return;
    }
    let tail_bytes = most / 4;
    let (head, tail) = (
        text.floor_char_boundary(most - tail_bytes),
        text.ceil_char_boundary(text.len() - tail_bytes),
    );
    let marker = format!(
        "\n[… {} of {} bytes were cut here: the result is too long …]\n",
        tail - head,
        text.len()
    );
    *text = [&text[..head], &marker, &text[tail..]].concat();
}
