//! The trait that every layer implements.

use std::pin::Pin;
use std::sync::Arc;

use crate::{Events, ProviderError, ProviderInfo, Reply, Request, Route, async_trait};

/// Something that answers a conversation: a vendor's endpoint, or a layer around other providers.
///
/// One provider serves any number of concurrent calls. Dropping a call's future cancels it.
/// The [crate documentation](crate) has an example.
#[async_trait]
pub trait Provider: Send + Sync {
    /// Says who this is. A layer around one provider returns that provider's answer.
    fn info(&self) -> &ProviderInfo;

    /// Asks for the next reply, reporting output to `events` as it arrives.
    ///
    /// # Errors
    /// Anything short of a whole reply is an error, whatever was already reported.
    async fn call(&self, request: Request<'_>, events: &dyn Events)
    -> Result<Reply, ProviderError>;

    /// The route of the latest reply, for status displays. Concurrent calls overwrite it, so
    /// records should use [`Reply::route`].
    fn last_route(&self) -> Option<Route> {
        None
    }
}

macro_rules! forward_through {
    ($pointer:ident) => {
        impl<P: Provider + ?Sized> Provider for $pointer<P> {
            fn info(&self) -> &ProviderInfo {
                (**self).info()
            }

            // Spelt out, because `async fn` would box the inner future a second time.
            fn call<'provider: 'call, 'request: 'call, 'events: 'call, 'call>(
                &'provider self,
                request: Request<'request>,
                events: &'events dyn Events,
            ) -> Pin<Box<dyn Future<Output = Result<Reply, ProviderError>> + Send + 'call>>
            where
                Self: 'call,
            {
                (**self).call(request, events)
            }

            fn last_route(&self) -> Option<Route> {
                (**self).last_route()
            }
        }
    };
}

forward_through!(Arc);
forward_through!(Box);

impl std::fmt::Debug for dyn Provider {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.info().fmt(f)
    }
}
