//! A person's decisions, and which waiting calls they settle.

use serde::{Deserialize, Serialize};

use crate::{PendingCall, SetupError};

/// What a person says to a call that waits for them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    /// Run the call. To a tool's question it means yes.
    Approve,
    /// Do not run it, and tell the model so. To a tool's question it means no.
    Deny,
    /// The answer to a tool's question. A call that needed approval is not run, and the model reads this.
    Answer(String),
}

/// Pairs each call's index with the first decision that fits it. A decision without an id is for all,
/// but while both kinds wait, an approval answers no question and an answer turns down no call.
pub(super) fn assign(
    decisions: &[(Option<String>, Decision)],
    pending: &[(usize, PendingCall)],
) -> Result<Vec<(usize, Decision)>, SetupError> {
    let questions = pending.iter().filter(|(_, open)| open.question.is_some()).count();
    let is_mixed = 0 < questions && questions < pending.len();
    let fits =
        |(id, decision): &(Option<String>, Decision), open: &PendingCall| match (id, decision) {
            (Some(id), _) => *id == open.call.id,
            (None, Decision::Approve) if is_mixed => open.question.is_none(),
            (None, Decision::Answer(_)) if is_mixed => open.question.is_some(),
            (None, _) => true,
        };
    if decisions.iter().any(|decision| !pending.iter().any(|(_, open)| fits(decision, open))) {
        let waiting: Vec<_> = pending.iter().map(|(_, open)| open.call.id.clone()).collect();
        return Err(if waiting.is_empty() {
            SetupError::NothingToDecide
        } else {
            SetupError::UnknownCall { waiting }
        });
    }
    let settle = |(index, open): &(usize, PendingCall)| {
        let (_, decision) = decisions.iter().find(|decision| fits(decision, open))?;
        Some((*index, decision.clone()))
    };
    Ok(pending.iter().filter_map(settle).collect())
}
