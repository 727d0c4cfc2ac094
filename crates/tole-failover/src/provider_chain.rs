//! The chain as a provider around providers.

use std::sync::Arc;

use parking_lot::Mutex;
use tole_provider::{
    Events, FailureKind, Provider, ProviderError, ProviderInfo, Reply, Request, Route, Stop,
    async_trait,
};

use crate::chain::LinkFacts;
use crate::pass::{self, Operation};
use crate::{Chain, ChainError, ChainOptions, LinkHealth};

/// One provider of a chain. Its own retries and pacing are providers wrapped around it.
#[derive(Debug, Clone)]
pub struct Link {
    /// Its name in routes, events and reports.
    pub label: String,
    /// What is asked.
    pub provider: Arc<dyn Provider>,
}

impl Link {
    /// A link to `provider`.
    pub fn new(label: impl Into<String>, provider: impl Provider + 'static) -> Self {
        Self { label: label.into(), provider: Arc::new(provider) }
    }
}

/// A provider that sends each call to the first of its links that can answer.
///
/// A call makes one pass and never sleeps while a link could answer. For more passes, wrap the
/// chain in a [`RetryProvider`](tole_retry::RetryProvider). The [crate documentation](crate) has an example.
#[derive(Debug)]
pub struct FailoverProvider {
    chain: Chain,
    providers: Vec<Arc<dyn Provider>>,
    info: ProviderInfo,
    last_route: Mutex<Option<Route>>,
}

impl FailoverProvider {
    /// Chains `links`, primary first.
    ///
    /// # Errors
    /// If there is no link, or two have the same label.
    pub fn new(links: Vec<Link>, options: ChainOptions) -> Result<Self, ChainError> {
        let describe = |link: &Link| {
            let mut info = link.provider.info().clone();
            info.label.clone_from(&link.label);
            info
        };
        let infos: Vec<_> = links.iter().map(describe).collect();
        let facts = |info: &ProviderInfo| LinkFacts {
            label: info.label.clone(),
            origin: info.origin.clone(),
            streams: info.streams,
        };
        let chain = Chain::of(infos.iter().map(facts).collect(), options)?;
        let mut info = infos[0].clone();
        info.links = infos;
        let providers = links.into_iter().map(|link| link.provider).collect();
        Ok(Self { chain, providers, info, last_route: Mutex::new(None) })
    }

    /// Each link's health, in chain order.
    pub fn health(&self) -> Vec<LinkHealth> {
        self.chain.health()
    }
}

#[async_trait]
impl Provider for FailoverProvider {
    fn info(&self) -> &ProviderInfo {
        &self.info
    }

    async fn call(
        &self,
        request: Request<'_>,
        events: &dyn Events,
    ) -> Result<Reply, ProviderError> {
        let answer =
            pass::run(&self.chain, &Step { chain: self, request: &request }, events).await?;
        let mut reply = answer.value;
        if answer.route.is_some() {
            let mut last_route = self.last_route.lock();
            if *last_route != answer.route {
                last_route.clone_from(&answer.route);
            }
            reply.route = answer.route;
        }
        Ok(reply)
    }

    fn last_route(&self) -> Option<Route> {
        self.last_route.lock().clone()
    }
}

struct Step<'a> {
    chain: &'a FailoverProvider,
    request: &'a Request<'a>,
}

impl Operation for Step<'_> {
    type Output = Reply;

    async fn ask(&self, link: usize, events: &dyn Events) -> Result<Reply, ProviderError> {
        let FailoverProvider { chain, providers, .. } = self.chain;
        let reply = providers[link].call(*self.request, events).await?;
        if reply.stop == Stop::Refusal
            && providers.len() > 1
            && chain.options.fails_over_on(FailureKind::Refusal)
        {
            let mut refusal = ProviderError::new(FailureKind::Refusal, "the model refused");
            refusal.usage = reply.usage;
            return Err(refusal);
        }
        Ok(reply)
    }
}
