//! One step's usage as it is stored.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tole_provider::{Route, Usage, WireSize};

/// One answered step: what the provider reported, and under `tole_*` keys what tole knows itself.
///
/// ```
/// use tole_core::UsageRow;
///
/// let is_step = |json| serde_json::from_str::<UsageRow>(json).unwrap().is_provider_step();
/// assert!(is_step(r#"{"input_tokens": 812, "tole_route": {"provider": "reserve"}}"#));
/// assert!(is_step("{}"));
/// assert!(!is_step(r#"{"tole_route": {"provider": "reserve"}}"#));
/// ```
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct UsageRow {
    /// The provider's counts.
    #[serde(flatten)]
    pub tokens: Usage,
    /// The request's size.
    #[serde(rename = "tole_wire", skip_serializing_if = "Option::is_none")]
    pub wire: Option<WireSize>,
    /// Which link answered, if there was a chain of two or more.
    #[serde(rename = "tole_route", skip_serializing_if = "Option::is_none")]
    pub route: Option<Route>,
    #[serde(flatten)]
    unknown: BTreeMap<String, Value>,
}

impl UsageRow {
    pub(crate) fn new(tokens: Usage, wire: WireSize, route: Option<Route>) -> Self {
        Self { tokens, wire: Some(wire), route, unknown: BTreeMap::new() }
    }

    /// Whether the row counts in [`Tally::steps`](crate::Tally::steps): every row does, unless it has
    /// keys and they are all `tole_*`.
    pub fn is_provider_step(&self) -> bool {
        let is_tole_key = |key: &String| key.starts_with("tole_");
        let has_tole_key =
            self.wire.is_some() || self.route.is_some() || self.unknown.keys().any(is_tole_key);
        !has_tole_key || !self.tokens.is_empty() || !self.unknown.keys().all(is_tole_key)
    }

    /// Whether the step began on one link and was answered by another.
    pub fn switched(&self) -> bool {
        self.route.as_ref().is_some_and(|route| route.failover.is_some())
    }
}
