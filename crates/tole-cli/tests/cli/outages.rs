//! Failing over, parking and waking.

use tole_testkit::{Server, Step};

use crate::common::{Home, Launch, eventually, provider, tool};
use crate::{caller, resume_line};

#[test]
fn a_pipe_gets_the_reserves_answer_and_nothing_that_was_discarded() {
    let dying = Step::text("Discarded words go here").disconnect_after(2);
    let primary = Server::start([Step::text("Looking.").and_call("t", "{}"), dying]);
    let reserve = caller("t", "{}");
    let config = provider(&primary) + &provider(&reserve) + "style = 'gemini'\n";
    let home = Home::with(config + &tool("t", "echo ran >> ledger; printf ok"));
    let ran = home.tole("run go --session s").exits(0).says("switching from primary to reserve");
    assert_eq!((ran.stdout.as_str(), home.read("ledger").as_str()), ("Got: ok\n", "ran\n"));
    assert!(!ran.stderr.contains("Discarded") && !home.log("s").contains("Discarded"));
    assert_eq!(home.entries("s", "step")[1]["usage"]["tole_route"]["failover"]["from"], "primary");
}

#[test]
fn wait_sleeps_through_a_total_outage() {
    let (primary, reserve) =
        (Server::start(Step::status(503)), Server::start(Step::text("Awake.")));
    reserve.stop();
    let home = Home::with(format!("retries = 0\n{}{}", provider(&primary), provider(&reserve)));
    let run = home.tole("run go --session s --wait 12h").start();
    eventually("it parks", || home.log("s").contains("\"parked\""));
    reserve.restart().unwrap();
    run.exits(0).prints("Awake.").says("parked until");
}

#[test]
fn the_printed_resume_command_works_from_anywhere_in_the_sessions_folder() {
    let server = Server::start([Step::status(503), Step::call("t", "{}"), Step::text("Resumed.")]);
    let home = Home::new();
    let config = format!("retries = 0\n{}{}", provider(&server), tool("t", "echo here > mark"));
    home.write("work/it's $HOME/c.toml", config);
    let mut run = home.tole(r#"run go --config "it's $HOME/c.toml""#);
    let ran = run.env("TOLE_STATE_DIR", "my state").current_dir(home.path("work")).exits(75);
    home.command("/bin/sh").args(["-c", resume_line(&ran)]).exits(0).prints("Resumed.");
    assert_eq!(home.read("work/mark"), "here\n");
}

#[test]
fn the_printed_resume_command_carries_a_chain_from_the_environment() {
    let server = Server::start([Step::status(503), Step::text("Resumed.")]);
    let home = Home::with("retries = 0");
    let mut run = home.tole("run go --json");
    let json = run.env("TOLE_BASE_URL", server.url()).env("TOLE_MODEL", "m").exits(75).json();
    assert!(json["wake_at"].is_string());
    home.command("/bin/sh")
        .args(["-c", json["resume"].as_str().unwrap()])
        .exits(0)
        .prints("Resumed.");
}

#[test]
fn a_second_process_does_not_rediscover_a_dead_primary_but_doctor_does() {
    let (primary, reserve) = (Server::start(Step::status(503)), caller("get_weather", "{}"));
    let home = Home::with(provider(&primary) + &provider(&reserve));
    home.tole("run go").exits(0);
    home.tole("run go").exits(0);
    assert_eq!(primary.count(), 1);
    home.tole("doctor").exits(1);
    assert!(primary.count() > 1);

    let asked = primary.count();
    for file in std::fs::read_dir(home.path(".local/state/tole/health")).unwrap() {
        std::fs::write(file.unwrap().path(), "damaged").unwrap();
    }
    home.tole("run go").exits(0);
    assert_eq!(primary.count(), asked + 1);
}

#[test]
fn doctor_finds_a_bad_reserve_key_before_the_outage() {
    let primary = caller("get_weather", r#"{"city":"Paris"}"#);
    let script = [Step::call("get_weather", r#"{"city":"Paris"}"#), Step::text("Sunny.")];
    let reserve = Server::builder().strict().key("right").start(script).unwrap();
    let home = Home::with(
        provider(&primary) + &provider(&reserve) + "style = 'anthropic'\napi_key_env = 'KEY'",
    );
    home.tole("doctor").env("KEY", "wrong").exits(1).prints("FAILED").prints("reserve: LLM 401");
    let json = home.tole("doctor --json").env("KEY", "right").exits(0).json();
    assert_eq!((&json["ok"], json["checks"].as_array().unwrap().len()), (&true.into(), 4));
    assert!(!home.path(".local").exists());
}

#[test]
fn the_demo_needs_nothing_and_leaves_nothing() {
    let home = Home::with("this is not even TOML");
    let ran = home.tole("demo").exits(0).prints("stand-ins").prints("1 failover");
    let ran = ran.prints("billing backup failed").says("switching from primary to reserve");
    assert!(!ran.stdout.contains("so next I will"));
    assert!(ran.stdout.lines().all(|line| line.chars().count() <= 80));
    assert!(!home.path(".local").exists());
}
