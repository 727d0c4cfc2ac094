use tole_http::{SseEvent, SseParser};
use tole_provider::FailureKind;

fn show(event: SseEvent<'_>) -> String {
    format!("{}|{}", str::from_utf8(event.name).unwrap(), str::from_utf8(event.data).unwrap())
}

fn events<'a>(parser: &mut SseParser, chunks: impl IntoIterator<Item = &'a [u8]>) -> Vec<String> {
    let mut events = Vec::new();
    for mut chunk in chunks {
        while let Some(event) = parser.next_event(&mut chunk).unwrap() {
            events.push(show(event));
        }
    }
    events
}

#[test]
fn every_line_ending_gives_the_same_events_at_every_split() {
    let stream = "\u{feff}data: é\n\n: note\n\nevent: a\nid: 1\ndata:x\ndata\ndata:  y\n\n\
                  event: lost\n\nretry: 5\ndata: z\nevent: late\n\ndatabase: no\ndata:\n\n";
    for ending in ["\n", "\r", "\r\n"] {
        let stream = stream.replace('\n', ending).into_bytes();
        for first in 0..=stream.len() {
            for second in first..=stream.len() {
                let chunks = [&stream[..first], &stream[first..second], &stream[second..]];
                let mut parser = SseParser::new(100);
                assert_eq!(events(&mut parser, chunks), ["|é", "a|x\n\n y", "late|z", "|"]);
                assert_eq!(parser.stray_lines(), b"database: no\n");
                assert_eq!(parser.unfinished(), None);
            }
        }
    }
}

#[test]
fn random_streams_read_the_same_in_any_pieces() {
    let words = ["data", "event", ":", " ", "\n", "\r", "\r\n", "\n\n", "x", "data: y", "\u{feff}"];
    for seed in 0..3000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let stream: String = (0..40).map(|_| random.choice(words).unwrap()).collect();
        let [whole, pieces] = [stream.len(), random.usize(1..8)]
            .map(|size| events(&mut SseParser::new(1000), stream.as_bytes().chunks(size)));
        assert_eq!(whole, pieces, "seed {seed}");
    }
}

#[test]
fn an_event_within_a_chunk_is_not_copied() {
    let chunk = b"event: a\r\ndata: hello\r\n\r\n";
    let mut parser = SseParser::new(100);
    let event = parser.next_event(&mut &chunk[..]).unwrap().unwrap();
    assert!(std::ptr::eq(event.data, &chunk[16..21]));
}

#[test]
fn the_last_event_may_lack_its_blank_line() {
    for stream in ["data: a", "data: a\n", "data: a\r", "data: a\r\n"] {
        let mut parser = SseParser::new(100);
        assert!(events(&mut parser, [stream.as_bytes()]).is_empty());
        assert_eq!(parser.unfinished().map(show).unwrap(), "|a");
    }
}

#[test]
fn a_large_event_may_come_in_tiny_pieces() {
    let stream = format!("data: {}\n\n", "x".repeat(3_000_000));
    let events = events(&mut SseParser::new(4_000_000), stream.as_bytes().chunks(10));
    assert_eq!(events[0].len(), 3_000_001);
}

#[test]
fn an_endless_line_or_event_is_refused() {
    for filler in ["x", "data: x\n", "data\n"] {
        let mut parser = SseParser::new(1000);
        let error = (0..1001).find_map(|_| parser.next_event(&mut filler.as_bytes()).err());
        assert_eq!(error.expect(filler).kind, FailureKind::Malformed);
    }
}
