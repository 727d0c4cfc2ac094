//! Exit codes, the JSON object, and what a session takes next.

use std::fs::File;
use std::os::unix::fs::PermissionsExt;

use tole_core::provider::Stop;
use tole_testkit::{Server, Step};

use crate::caller;
use crate::common::{Home, Launch, eventually, provider, tool};

#[test]
fn each_outcome_has_its_code_and_one_object_and_only_an_answer_is_piped() {
    let cases = [
        (Step::text("Whole."), "", 0, "done"),
        (Step::status(400), "", 1, "failed"),
        (Step::text("Half").stop(Stop::OutputLimit), "", 3, "incomplete"),
        (Step::text("Working.").and_call("free", "{}"), "--max-steps 2", 3, "incomplete"),
        (Step::call("free", "{}"), "--max-tokens 1", 3, "incomplete"),
        (Step::call("free", "{}"), "--max-cost $0.000001", 3, "incomplete"),
        (Step::text("May I?").and_call("guarded", "{}"), "", 4, "suspended"),
        (Step::text("A part of an answer").cut_after(2), "", 75, "parked"),
        (Step::text("A part of an answer").stall_after(2), "--timeout 300ms", 124, "timeout"),
    ];
    for (step, flags, code, status) in cases {
        let server = Server::start(step);
        let home = Home::with(format!(
            "retries = 0\n{}price = {{ input = 3, output = 15 }}\n{}{}approval = 'ask'",
            provider(&server),
            tool("free", ":"),
            tool("guarded", ":")
        ));
        let piped = home.tole(&format!("run go {flags}")).exits(code).says(status);
        assert_eq!(piped.stdout, if code == 0 { "Whole.\n" } else { "" });

        let json = home.tole(&format!("run go --session s --json {flags}")).exits(code).json();
        assert_eq!((&json["session"], &json["status"]), (&"s".into(), &status.into()));
        assert_eq!(json["error"].is_null(), code == 0 || code == 4, "{json}");
        assert!(!json["text"].as_str().unwrap().contains("part"));
        assert_eq!(json["usage"], home.tole("usage s --json").exits(0).json());
    }
}

#[test]
fn mistakes_give_one_object_too_and_leave_no_session() {
    let server = Server::start(Step::text("Unheard."));
    let home = Home::with(provider(&server));
    let cases = [
        ("run go --nonsense", "--nonsense"),
        ("run go --timeout 10", "with its unit"),
        ("run go --max-cost NaN", "2.50"),
        ("run go --max-cost 1", "price"),
        ("run go --ensure", "--session"),
        ("run ' '", "empty"),
        ("run go --config missing.toml", "missing.toml"),
        ("run go --system-file missing.txt", "missing.txt"),
        ("resume nobody", "no session `nobody`"),
        ("resume nobody --approve --deny", "cannot be used with"),
    ];
    for (arguments, cause) in cases {
        let json = home.tole(&format!("{arguments} --json")).exits(2).says(cause).json();
        assert!(json["error"].as_str().unwrap().contains(cause), "{json}");
        assert_eq!((&json["status"], &json["usage"]["steps"]), (&"invalid".into(), &0.into()));
    }
    assert_eq!(server.count(), 0);
    assert!(!home.path(".local").exists());
}

#[test]
fn a_finished_session_takes_a_next_turn_and_an_unfinished_one_does_not() {
    let server = Server::start([Step::text("One."), Step::status(400), Step::text("Two.")]);
    let home = Home::with(provider(&server));
    home.tole("run first --session s").exits(0);
    home.tole("run second --session s").exits(1);
    let before = home.log("s");
    home.tole("run third --session s").exits(2).says("tole resume s");
    assert_eq!(home.log("s"), before);
    home.tole("resume s").exits(0).prints("Two.");
    let said: Vec<_> = server.requests()[2].view().messages.iter().map(|one| one.text()).collect();
    assert_eq!(said, ["first", "One.", "second"]);
}

#[test]
fn ensure_starts_resumes_and_then_repeats_with_no_provider() {
    let server = Server::start([Step::status(503), Step::text("Triaged.")]);
    let home = Home::new();
    home.write("c.toml", format!("retries = 0\n{}", provider(&server)));
    home.tole("run go --session s --ensure --config c.toml").exits(75);
    home.tole("run go --session s --ensure --config c.toml").exits(0).prints("Triaged.");
    let finished = home.log("s");
    home.tole("run go --session s --ensure").exits(0).prints("Triaged.");
    home.tole("resume s").exits(0).prints("Triaged.");
    assert_eq!((server.count(), home.entries("s", "turn").len(), home.log("s")), (2, 1, finished));
}

#[test]
fn resume_takes_new_limits() {
    let server = caller("t", "{}");
    let home = Home::with(provider(&server) + &tool("t", "echo ok"));
    home.tole("run go --session s --max-steps 1").exits(3).says("--max-steps");
    home.tole("resume s").exits(3);
    home.tole("resume s --max-steps 2").exits(0).prints("Got: ok");
}

#[test]
fn the_prompt_may_come_on_standard_input() {
    let server = Server::start(Step::text("Read."));
    let home = Home::with(provider(&server));
    home.write("prompt", "\u{feff}Two\nlines");
    let ran = home.tole("run - --quiet").stdin(File::open(home.path("prompt")).unwrap()).exits(0);
    assert_eq!(
        (ran.stderr.as_str(), server.requests()[0].view().prompt().as_str()),
        ("", "Two\nlines")
    );
    home.tole("run -").stdin(File::open("/dev/zero").unwrap()).exits(2).says("64 MiB");
}

#[test]
fn a_second_writer_is_refused_while_readers_work() {
    let server = Server::start(Step::hang());
    let home = Home::with(provider(&server));
    let first = home.tole("run go --session s").start();
    eventually("the request arrives", || server.count() == 1);
    home.tole("resume s").exits(1).says("in use");
    home.tole("run go --session s --ensure").exits(1).says("in use");
    home.tole("sessions").exits(0).prints("running");
    drop(first);
    home.tole("sessions").exits(0).prints("crashed");
    server.set_script(Step::text("Back."));
    home.tole("resume s").exits(0).prints("Back.");
}

#[test]
fn an_id_cannot_leave_the_state_folder_and_logs_are_private() {
    let server = Server::start(Step::text("Hi."));
    let home = Home::with(provider(&server));
    for id in ["../x", "/tmp/x", "a/b", "..", ".hidden", "a\\b", "", "a\u{1b}[2Jb"] {
        for command in ["run go --session", "resume", "usage", "show"] {
            let ran = home.tole(command).arg(id).exits(2).says("session id");
            assert!(!ran.stderr.contains('\u{1b}'));
        }
    }
    assert!(!home.path(".local").exists());
    home.tole("run go --session s").exits(0);
    let log = home.path(".local/state/tole/sessions/s.jsonl");
    assert_eq!(log.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_closed_pipe_is_quiet_and_a_full_one_is_an_error() {
    let server = Server::start(Step::text("Hi."));
    let home = Home::with(provider(&server));
    for arguments in ["run go --session s", "show s", "usage s --json", "completions zsh", "--help"]
    {
        let closed = || std::io::pipe().unwrap().1;
        home.tole(arguments).stdout(closed()).stderr(closed()).exits(0);
    }
    #[cfg(target_os = "linux")]
    home.tole("resume s").stdout(File::create("/dev/full").unwrap()).exits(1).says("cannot write");
}
