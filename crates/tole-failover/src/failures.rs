//! What one pass has to tell about the links that did not answer.

use tole_provider::{Failover, FailureKind, LinkError, ProviderError, Route};

use crate::Chain;

#[derive(Default)]
pub(crate) struct Failures {
    /// By link, in the order they happened.
    seen: Vec<(usize, ProviderError)>,
    /// The link whose request error ended the pass.
    pub rejected_by: Option<usize>,
}

impl Failures {
    pub(crate) fn push(&mut self, link: usize, error: ProviderError) {
        self.seen.push((link, error));
    }

    pub(crate) fn into_route(self, chain: &Chain, first: usize, answered: usize) -> Option<Route> {
        let label = |link: usize| chain.links[link].label.clone();
        let describe = |(link, error): &(usize, ProviderError)| LinkError {
            provider: label(*link),
            error: error.summary(),
        };
        let failover =
            || Failover { from: label(first), errors: self.seen.iter().map(describe).collect() };
        (chain.links.len() > 1).then(|| Route {
            provider: label(answered),
            failover: (first != answered).then(failover),
        })
    }

    pub(crate) fn into_error(mut self, chain: &Chain) -> ProviderError {
        // A lost race is the least that can be said of a link, so it never leads.
        self.seen.sort_by_key(|(_, error)| error.kind != FailureKind::LostRace);
        let (mut all, hint) = chain.with_health(|health, now| {
            // The links that were passed over explain why an untried one got the request at all.
            let explains = self.rejected_by.is_none_or(|link| !health.is_proven(link));
            let passed_over =
                |link: &usize| explains && self.seen.iter().all(|(seen, _)| seen != link);
            let remembered = |link| Some((link, health.remembered_failure(link, now)?));
            let all: Vec<_> =
                (0..chain.links.len()).filter(passed_over).filter_map(remembered).collect();
            (all, health.earliest_hint(now))
        });
        // If nothing was asked, the link that will be back first leads.
        all.sort_by_key(|(_, error)| std::cmp::Reverse(error.retry_after));
        all.append(&mut self.seen);

        let labelled = |(link, mut error): (usize, ProviderError)| {
            if chain.links.len() > 1 {
                error.provider = Some(chain.links[link].label.clone());
            }
            error
        };
        let mut errors: Vec<_> = all.into_iter().map(labelled).collect();
        let mut leading = errors.pop().unwrap_or_else(|| {
            ProviderError::new(FailureKind::Connection, "no link could be asked")
        });
        if chain.links.len() > 1 {
            leading.retry_after = hint;
            leading.earlier.splice(0..0, errors);
        } else if hint > leading.retry_after {
            leading.retry_after = hint;
        }
        leading
    }
}
