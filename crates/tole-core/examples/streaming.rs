//! Shows live text, and takes it back when its attempt fails.

use tole_core::{ClientOptions, RunEvent, Toolkit, create_client};
use tole_testkit::{Server, Step};

#[tokio::main]
async fn main() {
    let server =
        Server::start([Step::text("The answer is 41").cut_after(3), Step::text("It is 42.")]);
    let client = create_client(ClientOptions {
        base_url: server.url(),
        model: "m".into(),
        ..Default::default()
    });

    let (mut events, outcome) = client.start("What is it?", &Toolkit::default()).spawn();
    let (mut shown, mut kept) = (String::new(), 0);
    while let Some(event) = events.recv().await {
        match event {
            RunEvent::Text { text } => shown += &text,
            RunEvent::Step { .. } => kept = shown.len(),
            RunEvent::Discard => shown.truncate(kept),
            _ => continue,
        }
        println!("{shown:?}");
    }
    assert_eq!(shown, "It is 42.");
    assert_eq!(outcome.await.result.text, shown);
}
