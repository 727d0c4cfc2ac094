//! The peers' virtual environment and their worker processes.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::sync::{Mutex, oneshot};

use crate::caller::Reply;
use crate::setup::Setup;

const PEERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/peers");

/// An interpreter that has the peers.
pub struct Python(PathBuf);

impl Python {
    pub async fn install(venv: &Path) -> Result<Self> {
        eprintln!("Installing the peers in {}", venv.display());
        let python = venv.join("bin/python");
        let made = Command::new("python3").args(["-m", "venv"]).arg(venv).status().await;
        let cure = "the peers need python3, 3.11 or newer, with its venv module";
        ensure!(made.context(cure)?.success(), cure);
        let mut pip = Command::new(&python);
        pip.args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "-r"]);
        let installed = pip.arg(format!("{PEERS}/requirements.txt")).status().await?;
        ensure!(installed.success(), "pip could not install {PEERS}/requirements.txt");
        Ok(Self(python))
    }

    pub fn worker(&self) -> Result<Worker> {
        let log = tempfile::tempfile()?;
        let mut child = Command::new(&self.0)
            .arg(format!("{PEERS}/worker.py"))
            // No key, proxy or setting of the user's may reach a peer.
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(log.try_clone()?)
            .kill_on_drop(true)
            .spawn()?;
        let (orders, reports) = child.stdin.take().zip(child.stdout.take()).context("no pipes")?;
        let waiting = Arc::new(Mutex::new(Some(HashMap::new())));
        tokio::spawn(deliver(reports, Arc::clone(&waiting)));
        Ok(Worker { _child: child, orders: orders.into(), waiting, next_id: 0.into(), log })
    }
}

/// `None` once the worker has stopped reporting.
type Waiting = Mutex<Option<HashMap<usize, oneshot::Sender<Reply>>>>;

/// A running `peers/worker.py`. Dropping it ends the process.
pub struct Worker {
    _child: Child,
    orders: Mutex<ChildStdin>,
    waiting: Arc<Waiting>,
    next_id: AtomicUsize,
    log: File,
}

#[derive(Serialize)]
struct Order<'a> {
    id: usize,
    open: Option<&'a Setup>,
}

#[derive(Deserialize)]
struct Report {
    id: usize,
    #[serde(flatten)]
    reply: Reply,
}

impl Worker {
    /// Replaces the worker's client if given a setup, and otherwise makes one call.
    pub async fn order(&self, open: Option<&Setup>) -> Result<Reply> {
        let id = self.next_id.fetch_add(1, Relaxed);
        let (sender, reply) = oneshot::channel();
        self.waiting.lock().await.as_mut().ok_or_else(|| self.died())?.insert(id, sender);
        let line = serde_json::to_string(&Order { id, open })? + "\n";
        self.orders.lock().await.write_all(line.as_bytes()).await.map_err(|_| self.died())?;
        reply.await.map_err(|_| self.died())
    }

    fn died(&self) -> anyhow::Error {
        let (mut log, mut text) = (&self.log, String::new());
        match log.rewind().and_then(|()| log.read_to_string(&mut text)) {
            Ok(_) => anyhow!("a peer's worker stopped:\n{text}"),
            Err(error) => anyhow!("a peer's worker stopped, and its log cannot be read: {error}"),
        }
    }
}

async fn deliver(reports: ChildStdout, waiting: Arc<Waiting>) {
    let mut lines = BufReader::new(reports).lines();
    while let Ok(Some(line)) = lines.next_line().await
        && let Ok(Report { id, reply }) = serde_json::from_str(&line)
    {
        if let Some(caller) = waiting.lock().await.as_mut().and_then(|all| all.remove(&id)) {
            // The caller may have run out of time.
            let _ = caller.send(reply);
        }
    }
    *waiting.lock().await = None;
}
