//! A mission with the real filesystem MCP server.
//!
//! `TOLE_MCP_COMMAND` holds its command as a JSON array, to which the folder is appended.
#![cfg(all(unix, feature = "mcp"))]

#[allow(dead_code)]
mod common;

use common::{Home, Launch, provider};
use serde_json::json;
use tole_testkit::{Server, Step};

#[test]
#[ignore = "run by cargo xtask mcp"]
fn a_mission_reads_and_writes_files_through_a_failover_and_an_approval() {
    let command = std::env::var("TOLE_MCP_COMMAND").expect("TOLE_MCP_COMMAND is not set");
    let mut command: Vec<String> = serde_json::from_str(&command).expect("not a JSON array");
    let home = Home::new();
    home.write("files/notes.txt", "The code is 4711.");
    home.write("outside.txt", "Not for the model.");
    command.push(home.path("files").display().to_string());

    let read = |name| json!({"path": home.path(name)});
    let strict = || Server::builder().strict();
    let primary =
        strict().start([Step::call("read_text_file", read("files/notes.txt")), Step::status(503)]);
    let reserve = strict().start([
        Step::call("read_text_file", read("outside.txt")),
        Step::call("write_file", json!({"path": home.path("files/out.txt"), "content": "4711"})),
        Step::text("Copied."),
    ]);
    let (primary, reserve) = (primary.unwrap(), reserve.unwrap());
    let config = format!(
        "{}{}style = 'gemini'\n[[mcp]]\nname = 'files'\ncommand = {}\n\
         tools.read_text_file.idempotent = true\ntools.write_file.approval = 'ask'",
        provider(&primary),
        provider(&reserve),
        json!(command),
    );
    home.write(".config/tole/config.toml", config);

    home.tole("run 'Copy the code' --session s").exits(4).says("write_file");
    assert!(!home.path("files/out.txt").exists());
    home.tole("resume s --approve").exits(0).prints("Copied.");
    assert_eq!(home.read("files/out.txt"), "4711");
    let results = home.results("s");
    assert_eq!(results[0], "The code is 4711.");
    assert!(results[1].contains("denied"), "{results:?}");
    assert_eq!([primary.rejections(), reserve.rejections()].concat(), [""; 0]);
}
