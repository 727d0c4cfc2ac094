//! How a run begins: with a new prompt, or where its session stopped.

use std::sync::Arc;
use std::time::Duration;

use tole_provider::{Content, Message, Provider, Settled};

use super::driver::{Driver, Exit};
use crate::mission::Mission;
use crate::pricing::check_prices;
use crate::session::{Entry, Resume, now};
use crate::{Decision, Limits, SessionId, SetupError, Status, TurnOptions};

#[derive(Default)]
pub(super) struct Opening {
    /// `None` resumes.
    pub prompt: Option<Vec<Content>>,
    pub history: Vec<Message>,
    pub options: TurnOptions,
    pub timeout: Option<Duration>,
    /// Each for the call with that id, or for all. The first that fits a call settles it.
    pub decisions: Vec<(Option<String>, Decision)>,
}

impl Driver {
    /// Checks the run and records its beginning. If this fails, the session is unchanged.
    pub(super) async fn open(&mut self, opening: Box<Opening>) -> Result<Arc<dyn Provider>, Exit> {
        let Opening { prompt, history, options, timeout, decisions } = *opening;
        self.interrupt.start_clock(timeout);
        let id = self.journal.log.id().cloned();
        match (&id, history.is_empty()) {
            (_, true) => {}
            (None, false) => self.journal.mission = Mission::with_history(history),
            (Some(_), false) => return Err(SetupError::HistoryWithSession.into()),
        }
        options.check(prompt.as_deref())?;
        let provider = self.setup.provider.clone()?;

        self.system = self.system_prompt(options.system.as_ref().filter(|_| prompt.is_some()));

        match (prompt, id) {
            (Some(_), Some(id)) if !self.journal.mission.takes_a_prompt() => {
                Err(SetupError::Unfinished(id))?
            }
            (Some(_), _) if !decisions.is_empty() => Err(SetupError::NothingToDecide)?,
            (Some(prompt), _) => {
                check_prices(&*provider, options.limits)?;
                let prompt = self.clear_model_call(0, prompt).await?;
                options.check(Some(&prompt))?;
                self.call_is_cleared = true;
                self.journal.record(options.into_entry(prompt));
            }
            (None, id) => Box::pin(self.reopen(&*provider, id, options.limits, decisions)).await?,
        }

        Ok(provider)
    }

    /// The prompt's own, else the session's, else the client's; then what the toolkit adds.
    fn system_prompt(&self, given: Option<&String>) -> Option<Arc<Settled<String>>> {
        let settle = |text: String| Arc::new(Settled::new(text));
        let stored = given.or(self.journal.mission.system.as_ref());
        match (
            stored.cloned().map(settle).or_else(|| self.setup.system.clone()),
            &self.kit.instructions,
        ) {
            (own, None) => own,
            (None, Some(more)) => Some(settle(more.clone())),
            (Some(own), Some(more)) => Some(settle(format!("{}\n\n{more}", own.as_str()))),
        }
    }

    async fn reopen(
        &mut self,
        provider: &dyn Provider,
        id: Option<SessionId>,
        limits: Limits,
        decisions: Vec<(Option<String>, Decision)>,
    ) -> Result<(), Exit> {
        let mission = &self.journal.mission;
        if let Some(id) = id.filter(|_| !mission.has_prompt()) {
            return Err(SetupError::NothingToResume(id).into());
        }
        let pending: Vec<_> = mission.pending().collect();
        let fits =
            |wanted: &Option<String>, id: &str| wanted.as_ref().is_none_or(|wanted| wanted == id);
        let is_stuck =
            matches!(mission.status, Some(Status::Incomplete { .. } | Status::Failed { .. }));
        let remark = match decisions.as_slice() {
            [(None, Decision::Answer(text))] if is_stuck && mission.calls().next().is_none() => {
                Some(vec![Content::Text(text.clone())])
            }
            all if all
                .iter()
                .all(|(id, _)| pending.iter().any(|(_, open)| fits(id, &open.call.id))) =>
            {
                None
            }
            _ => return Err(SetupError::NothingToDecide.into()),
        };
        if mission.status == Some(Status::Done) {
            return Err(Exit::Status(Status::Done));
        }
        check_prices(provider, limits.or(mission.limits))?;

        let step = mission.spent.steps;
        let remark = match remark {
            Some(remark) => Some(self.clear_model_call(step, remark).await?),
            None => None,
        };
        self.journal.record(Entry::Resume(Resume { at: now(), limits }));
        if let Some(remark) = remark {
            self.call_is_cleared = true;
            self.record_input(remark);
        }
        for (index, open) in pending {
            if let Some((_, decision)) = decisions.iter().find(|(id, _)| fits(id, &open.call.id)) {
                self.record_decision(index, decision.clone());
            }
        }
        Ok(())
    }
}
