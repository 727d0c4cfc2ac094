//! The stored format.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use tole_core::*;
use tole_testkit::Step;

use crate::support::*;

/// Written by the first release. It must open for ever, so never edit it.
const VERSION_1: &str = include_str!("../fixtures/session-v1.jsonl");

fn store_with(log: &[u8]) -> (tempfile::TempDir, FileStore) {
    let folder = tempfile::tempdir().unwrap();
    let store = FileStore::new(folder.path());
    std::fs::write(store.path(&id()), log).unwrap();
    (folder, store)
}

#[tokio::test]
async fn a_version_1_session_opens_whole_and_goes_on() {
    let (_folder, store) = store_with(VERSION_1.as_bytes());
    let log = SessionLog::read(&store, id()).await.unwrap();
    let total = log.usage().unwrap().total;
    assert_eq!(
        (total.steps, total.model_calls, total.failovers, total.failed_attempts),
        (3, 4, 1, 7)
    );
    assert_eq!((total.tokens.input_tokens, total.tokens.cached_tokens), (Some(2662), Some(512)));
    assert!(total.estimated_tokens > 0 && total.cost_usd > Some(0.0) && total.time_lost_ms > 1000);
    assert_eq!(
        (log.summary().unwrap().status, log.timeline().unwrap().moments.len()),
        (Some(Status::Timeout), 30)
    );

    let session = session(&store).await;
    assert_eq!(session.working_dir(), Some("/srv/project".as_ref()));
    assert_eq!(session.missing_tools(&none()), ["look"]);
    let (client, model) = bare(Step::text("Announced."));
    let result = client.resume(session, &none()).await.unwrap();
    let texts = Vec::from_iter(result.transcript.iter().map(Message::text));
    assert_eq!(
        texts[..8],
        [
            "Ship the release.",
            "Looking. ",
            "ran",
            "main",
            "ran",
            "It is our own release.",
            "Shipped.",
            "Now announce it."
        ]
    );
    assert!(texts[9].contains("outcome is unknown") && texts[10] == "Announced.");
    assert!(matches!(&result.transcript[0], Message::User(content) if content.len() == 3));
    assert!(
        matches!(&result.transcript[1], Message::Assistant(reply) if matches!(reply.parts[0], Part::Reasoning { state: Some(_), .. }))
    );
    assert_eq!(model.calls()[0].view.system.as_deref(), Some("Be careful."));
    assert!(log_text(&store).await.starts_with(VERSION_1));
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    /// Lines that are each valid, in any order, either open and run or are refused by line number.
    #[test]
    fn shuffled_lines_open_or_are_refused(kept in 0..30usize, more in prop::collection::vec(1..30usize, 0..4)) {
        let lines = Vec::from_iter(VERSION_1.split_inclusive('\n'));
        let (_folder, store) = store_with(String::from_iter((0..kept).chain(more).map(|line| lines[line])).as_bytes());
        tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(async {
            match Session::open(&store, id()).await {
                Ok(session) => {
                    let outcome = bare(Step::text("Ok.")).0.resume(session, &none()).outcome().await;
                    assert_every_call_has_a_result(&outcome.result.transcript);
                    assert_eq!(SessionLog::read(&store, id()).await.unwrap().usage().unwrap().total.model_calls, outcome.result.report.total.model_calls);
                }
                Err(error) => assert!(matches!(error, SessionError::Damaged { line, .. } if line > kept as u64), "{error}"),
            }
        });
    }
}
