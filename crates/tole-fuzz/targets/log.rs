//! Any bytes are either a session or an error, and a log that opens also gives its reports.
#![no_main]

use futures_util::FutureExt;
use tole_core::*;

#[derive(Debug)]
struct Fixed(Vec<u8>);

#[async_trait]
impl SessionStore for Fixed {
    async fn open(
        &self,
        id: &SessionId,
        _: IfMissing,
    ) -> Result<(Box<dyn SessionWriter>, Vec<u8>), SessionError> {
        Ok((MemoryStore::new().open(id, IfMissing::Create).await?.0, self.0.clone()))
    }

    async fn read(&self, _: &SessionId) -> Result<Vec<u8>, SessionError> {
        Ok(self.0.clone())
    }

    async fn has_writer(&self, _: &SessionId) -> Result<bool, SessionError> {
        Ok(false)
    }

    async fn list(&self, _: usize) -> Result<Vec<SessionId>, SessionError> {
        Ok(Vec::new())
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (store, id) = (Fixed(input.into()), "fuzz".parse::<SessionId>().unwrap());
    let log = SessionLog::read(&store, id.clone()).now_or_never().unwrap().unwrap();
    let (timeline, summary) = (log.timeline(), log.summary());
    if let Ok(session) = Session::open(&store, id).now_or_never().unwrap() {
        assert!(timeline.is_ok() && summary.is_ok());
        session.into_result().now_or_never().unwrap();
    }
});
