//! SSE framing gives the same events however the bytes are split.
#![no_main]

use tole_core::http::SseParser;

fn events(bytes: &[u8], piece: usize) -> Option<Vec<String>> {
    let (mut parser, mut events) = (SseParser::new(1 << 20), Vec::new());
    for mut chunk in bytes.chunks(piece) {
        while let Some(event) = parser.next_event(&mut chunk).ok()? {
            events.push(format!("{event:?}"));
        }
    }
    events.extend(parser.unfinished().map(|event| format!("{event:?}")));
    Some(events)
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [piece, bytes @ ..] = input else { return };
    assert_eq!(events(bytes, usize::MAX), events(bytes, usize::from(piece % 16) + 1));
});
