//! Commands as tools.

use serde_json::json;

use crate::caller;
use crate::common::{Home, Launch, provider, tool};

fn result_of(settings: &str, script: &str, arguments: impl ToString) -> String {
    let server = caller("t", arguments);
    let home = Home::with(format!("{settings}\n{}{}", provider(&server), tool("t", script)));
    home.tole("run go --session s").exits(0);
    home.results("s").remove(0)
}

#[test]
fn arguments_reach_standard_input_and_no_shell() {
    let arguments = json!({"path": "$(touch x); `id` 'é'"});
    assert_eq!(result_of("", "cat", &arguments), format!("{arguments}\n"));
}

#[test]
fn large_input_and_output_do_not_deadlock() {
    let arguments = json!({"text": "a".repeat(1 << 20)});
    let whole = result_of("max_result_bytes = 2_000_000", "cat", &arguments);
    assert!(whole == format!("{arguments}\n"));
    assert_eq!(result_of("", "echo unread", &arguments), "unread\n");
    assert!(result_of("max_result_bytes = 100", "cat", &arguments).contains("were cut here"));
}

#[test]
fn failures_become_results_that_say_what_happened() {
    let cases = [
        ("echo out; echo why >&2; exit 3", "(exit status: 3).\nstdout: out\nstderr: why"),
        ("kill -9 $$", "signal: 9"),
        ("exec yes", "more than 64 MiB"),
        ("exec yes >&2", "more than 64 MiB"),
        (r"printf 'a\377b'", "a\u{fffd}b"),
    ];
    for (script, expected) in cases {
        let result = result_of("", script, "{}");
        assert!(result.contains(expected), "{script}: {result}");
    }
}

#[test]
fn a_path_is_relative_to_the_file_and_the_work_is_in_the_sessions_folder() {
    let server = caller("t", "{}");
    let home = Home::new();
    let script = r#"echo "$(pwd -P) $MODE ${TOLE_CALL_ID:+keyed}""#;
    let config = provider(&server)
        + &tool("t", script).replace("/bin/sh", "./sh")
        + "env = { MODE = 'dry' }\n";
    home.write("etc/c.toml", &config);
    home.write("etc/own.toml", config + "cwd = '.'");
    std::os::unix::fs::symlink("/bin/sh", home.path("etc/sh")).unwrap();
    let at = |folder| format!("Got: {} dry keyed", home.path(folder).display());
    home.tole("run go --config etc/c.toml").exits(0).prints(&at(""));
    home.tole("run go --config etc/own.toml").exits(0).prints(&at("etc"));
}

#[test]
fn a_session_whose_folder_is_gone_is_not_resumed_elsewhere() {
    let server = caller("t", "{}");
    let home = Home::with(provider(&server) + &tool("t", ":") + "approval = 'ask'");
    std::fs::create_dir(home.path("work")).unwrap();
    home.tole("run go --session s").current_dir(home.path("work")).exits(4);
    std::fs::remove_dir(home.path("work")).unwrap();
    home.tole("resume s --approve").exits(2).says("which is gone");
}

#[test]
fn progress_says_why_a_tool_failed() {
    let server = caller("t", "{}");
    let home = Home::with(provider(&server) + &tool("t", "echo no such table >&2; exit 1"));
    home.tole("run go").exits(0).says("stderr: no such table");
}

#[test]
fn parameters_that_are_no_schema_are_refused() {
    let config =
        provider(&caller("t", "{}")) + &tool("t", "true") + "parameters.path.type = 'string'";
    Home::with(config).tole("run go").exits(2).says("is a JSON Schema");
}
