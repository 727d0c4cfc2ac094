//! The vocabulary's own rules.

use parking_lot::Mutex;
use tole_provider::*;

fn calling(ids: &[&str]) -> Message {
    let calls = ids.iter().map(|id| Part::Call(ToolCall::new(*id, "tool", "{}")));
    Message::Assistant(AssistantMessage::new(calls.collect()))
}

#[test]
fn open_calls_get_a_result_before_the_conversation_goes_on() {
    let answered = Message::Tool(ToolResult::ok("b", "done"));
    let transcript =
        Transcript::from(vec![calling(&["a", "b"]), answered.clone(), Message::user("next")]);
    assert_eq!(
        transcript[1..],
        [answered, Message::Tool(ToolResult::unknown("a")), Message::user("next")]
    );
}

#[test]
fn a_result_without_a_call_is_kept_as_text() {
    let transcript = Transcript::from(vec![Message::Tool(ToolResult::ok("gone", "42"))]);
    assert!(matches!(&transcript[0], Message::User(_)));
    assert!(transcript[0].text().ends_with("42"));
}

#[test]
fn a_transcript_survives_json_and_a_clone_shares_no_memo() {
    let image = Content::Image(Media::base64("image/png", "AAAA"));
    let transcript = Transcript::from(vec![Message::User(vec![image]), calling(&["a"])]);
    let json = serde_json::to_string(&transcript).unwrap();
    assert_eq!(serde_json::from_str::<Transcript>(&json).unwrap(), transcript);

    transcript.memo().with(1, |count: &mut u32| *count = 7);
    assert_eq!(transcript.memo().with(1, |count: &mut u32| *count), 7);
    assert_eq!(transcript.memo().with(2, |count: &mut u32| *count), 0);
    assert_eq!(transcript.clone().memo().with(1, |count: &mut u32| *count), 0);
}

#[test]
fn unreported_figures_stay_unknown() {
    let mut sum = Usage::default();
    sum += Usage::default();
    assert_eq!(serde_json::to_string(&sum).unwrap(), "{}");
    sum += Usage::new(3, 4);
    sum += Usage::new(u64::MAX, 1);
    assert_eq!(
        (sum.input_tokens, sum.output_tokens, sum.cached_tokens),
        (Some(u64::MAX), Some(5), None)
    );
}

#[test]
fn cached_input_has_its_own_price() {
    let price = Price { input: 2.0, output: 10.0, cached_input: Some(0.5), cache_write: None };
    let mut usage = Usage::new(3_000_000, 1_000_000);
    usage.cached_tokens = Some(2_000_000);
    assert_eq!(price.cost(&usage), Some(13.0));
    assert_eq!(price.cost(&Usage::default()), None);
}

/// Runs `inner` under two nested attempts and lists what the caller sees.
fn seen_through_two_layers(
    inner: impl FnOnce(&Attempt<'_>) -> Option<Result<(), ProviderError>>,
) -> Vec<String> {
    let seen = Mutex::new(Vec::new());
    let record = |event: Event<'_>| {
        seen.lock().push(match event {
            Event::Failed(failed) => {
                format!("{} {} {}", failed.provider, failed.error.kind, failed.output_bytes)
            }
            other => format!("{other:?}"),
        });
    };
    {
        let outer = Attempt::new("outer", &record);
        let attempt = Attempt::new("inner", &outer);
        if let Some(result) = inner(&attempt) {
            let _ = outer.finish(attempt.finish(result));
        }
    }
    seen.into_inner()
}

#[test]
fn nested_layers_report_a_failure_once() {
    let seen = seen_through_two_layers(|attempt| {
        attempt.emit(Event::Text("Let"));
        Some(Err(ProviderError::from_status(503, "")))
    });
    assert_eq!(seen, ["Text(\"Let\")", "Discard", "inner server 3"]);
}

#[test]
fn a_dropped_attempt_is_on_record_unless_it_was_waiting() {
    assert_eq!(seen_through_two_layers(|_| None), ["inner abandoned 0"]);
    let waiting = seen_through_two_layers(|attempt| {
        attempt.emit(Event::Waiting { reason: WaitReason::Pacing, delay: None });
        None
    });
    assert_eq!(waiting.len(), 1);
    assert!(seen_through_two_layers(|_| Some(Ok(()))).is_empty());
}

#[test]
fn stowed_results_read_as_they_were_pushed_whatever_comes_between() {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut transcript, mut pushed) = (Transcript::new(), Vec::new());
        for step in 0..20 {
            let result = ToolResult::ok("a", format!("{step} \"é\"\n").repeat(random.usize(..3)));
            for message in [calling(&["a"]), Message::Tool(result)] {
                transcript.push(message.clone());
                pushed.push(message);
                let (index, start) =
                    (random.usize(..pushed.len()), random.usize(..pushed.len() + 2));
                let json = serde_json::to_vec(&pushed[index].text()).unwrap();
                transcript.stow([(index, json.into())]);
                match random.u8(..32) {
                    0 => assert_eq!(*transcript, pushed),
                    1 => assert_eq!(transcript.since(start), pushed.get(start..).unwrap_or(&[])),
                    2 => assert_eq!(Vec::from(transcript.clone()), pushed),
                    3 => assert_eq!(serde_json::json!(transcript), serde_json::json!(pushed)),
                    4 => assert_eq!(transcript, Transcript::from(pushed.clone())),
                    5 => assert_eq!(format!("{transcript:?}"), format!("{pushed:?}")),
                    6 => transcript = transcript.clone(),
                    7 => {
                        let step = pushed.chunks(2).nth(start / 2).unwrap_or(&[]);
                        assert_eq!(transcript.with_results(start / 2 * 2), step);
                    }
                    _ => assert_eq!(transcript.last(), pushed.last()),
                }
            }
        }
        assert_eq!(transcript.weight(), pushed.iter().map(Message::weight).sum::<usize>());
        assert_eq!(Vec::from(transcript), pushed);
    }
}

#[test]
fn only_a_read_of_the_whole_slice_keeps_what_it_decodes_and_ends_the_stowing() {
    let mut transcript =
        Transcript::from(vec![calling(&["a"]), Message::Tool(ToolResult::ok("a", "1"))]);
    transcript.stow([(1, r#""1""#.into())]);
    transcript.push(Message::assistant("One."));
    let latest = transcript.latest_reply().map(|(index, reply)| (index, reply.text()));
    assert_eq!(
        (latest, transcript.len(), transcript.since(0).len()),
        (Some((2, "One.".into())), 3, 3)
    );
    let json = serde_json::to_string(&transcript).unwrap();
    let copy: Transcript = serde_json::from_str(&json).unwrap();
    assert!(copy == transcript && format!("{copy:?}") == format!("{transcript:?}"));
    assert_eq!((transcript.clone().stowed(), transcript.stowed()), (0, 1));
    assert_eq!((transcript[1].text().as_str(), transcript.stowed()), ("1", 0));
    assert!(matches!(transcript.since(0), std::borrow::Cow::Borrowed(all) if all == &*copy));
    transcript.stow([(1, r#""1""#.into())]);
    transcript.push(Message::user("And?"));
    assert_eq!(transcript.stowed(), 0);
}
