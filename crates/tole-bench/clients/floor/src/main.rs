//! The floor: hyper-util's pooled client posts prebuilt bytes and parses nothing.

use std::fs::File;
use std::io::Write;

use anyhow::ensure;
use bench_job::texts::{self, Arguments, Pages};
use bench_job::{Agent, Client, Job, Listener, Target};
use bytes::{Buf, Bytes, buf::Chain};
use http_body_util::{BodyExt, Full};
use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use hyper::{Request, Uri};
use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;
use serde_json::json;

const PLAIN_END: &[u8] = b"]}";
const STREAMED_END: &[u8] = br#"],"stream":true}"#;

struct Floor {
    http: legacy::Client<HttpConnector, Full<Chain<Bytes, Bytes>>>,
    uri: Uri,
    key: HeaderValue,
    /// The longest request without its end; each step posts a prefix.
    history: Bytes,
    prefixes: Vec<usize>,
    events: usize,
    log: Option<File>,
}

impl Floor {
    /// Returns the size of the reply, which must come with status 200 and end properly.
    async fn post(
        &self,
        step: usize,
        end: &'static [u8],
        mut on_data: impl FnMut(),
    ) -> anyhow::Result<usize> {
        let body = self.history.slice(..self.prefixes[step]).chain(Bytes::from_static(end));
        let request = Request::post(self.uri.clone())
            .header(AUTHORIZATION, self.key.clone())
            .header(CONTENT_TYPE, HeaderValue::from_static("application/json"))
            .body(Full::new(body))?;
        let response = self.http.request(request).await?;
        ensure!(response.status() == 200, "status {}", response.status());
        // The head would pin a read buffer for as long as the stream lasts.
        let mut body = response.into_body();
        let mut size = 0;
        while let Some(frame) = body.frame().await {
            size += frame?.data_ref().map_or(0, Bytes::len);
            on_data();
        }
        Ok(size)
    }
}

impl Client for Floor {
    async fn new(job: &Job, target: &Target) -> anyhow::Result<Self> {
        let prompt = json!({"role": "user", "content": texts::PROMPT});
        let tool = json!({"name": texts::TOOL, "description": texts::TOOL_DESCRIPTION, "parameters": texts::tool_schema()});
        let tools =
            job.agent().map(|_| format!(r#""tools":[{{"type":"function","function":{tool}}}],"#));
        let tools = tools.unwrap_or_default();
        let mut history =
            format!(r#"{{"model":"{}",{tools}"messages":[{prompt}"#, texts::MODEL).into_bytes();
        let mut prefixes = vec![history.len()];
        let pages = Pages::new(job.agent());
        for page in 1..job.agent().map_or(0, |agent| agent.steps) {
            let (id, arguments) = (format!("call_{page}"), Arguments { page, note: String::new() });
            let function =
                json!({"name": texts::TOOL, "arguments": serde_json::to_string(&arguments)?});
            let call = json!({"role": "assistant", "tool_calls": [{"id": id, "type": "function", "function": function}]});
            let result =
                json!({"role": "tool", "tool_call_id": id, "content": pages.read(&arguments)?});
            write!(history, ",{call},{result}")?;
            prefixes.push(history.len());
        }
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        let durable = job.agent().is_some_and(|agent| agent.durable);
        Ok(Self {
            http: legacy::Client::builder(TokioExecutor::new()).build(connector),
            uri: format!("{}/chat/completions", target.url).parse()?,
            key: format!("Bearer {}", texts::KEY).parse()?,
            history: history.into(),
            prefixes,
            events: job.task.events(),
            log: durable.then(|| File::create(target.folder.join("log"))).transpose()?,
        })
    }

    async fn call(&self) -> anyhow::Result<String> {
        self.agent(Agent::steps(1)).await
    }

    async fn stream(&self, listener: &mut Listener) -> anyhow::Result<()> {
        let size = self.post(0, STREAMED_END, || listener.opened()).await?;
        ensure!(size > self.events * 100, "{size} bytes cannot hold {} events", self.events);
        listener.unread(self.events);
        Ok(())
    }

    async fn agent(&self, agent: Agent) -> anyhow::Result<String> {
        for step in 0..agent.steps {
            if let (Some(mut log), 1..) = (self.log.as_ref(), step) {
                // The least that survives a crash: one sync before the tool runs and one after.
                let new = &self.history[self.prefixes[step - 1]..self.prefixes[step]];
                for record in <[_; 2]>::from(new.split_at(new.len() - agent.result_bytes)) {
                    log.write_all(record)?;
                    log.sync_data()?;
                }
            }
            let size = self.post(step, PLAIN_END, || ()).await?;
            ensure!(size > texts::ANSWER.len(), "{size} bytes cannot hold a reply");
        }
        Ok(texts::ANSWER.to_owned())
    }
}

fn main() -> anyhow::Result<()> {
    bench_job::run::<Floor>()
}
