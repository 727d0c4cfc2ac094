//! Which step each call gets.

use std::fmt;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use tole_provider::Request;

use crate::{Step, View};

/// Chooses the [`Step`] for each call.
///
/// It is made from one step, from a list whose last step repeats, or from a closure:
///
/// ```
/// use tole_testkit::{Call, Scripted, Step};
///
/// let down = Scripted::new(Step::status(503));
/// let recovers = Scripted::new([Step::status(503), Step::text("Back.")]);
/// let agent = Scripted::new(|call: &Call| match call.view().tool_results().last() {
///     None => Step::call("clock", "{}"),
///     Some(result) => Step::text(format!("It is {}.", result.content)),
/// });
/// ```
pub struct Script(Arc<Choose>);

type Choose = dyn Fn(&Call<'_>) -> Step + Send + Sync;

impl Script {
    /// A handle to run outside any lock, so that a closure may use its own provider or server.
    pub(crate) fn chooser(&self) -> Arc<Choose> {
        Arc::clone(&self.0)
    }
}

impl<F: Fn(&Call<'_>) -> Step + Send + Sync + 'static> From<F> for Script {
    fn from(choose: F) -> Self {
        Self(Arc::new(choose))
    }
}

impl From<Step> for Script {
    fn from(step: Step) -> Self {
        vec![step].into()
    }
}

impl<const N: usize> From<[Step; N]> for Script {
    fn from(steps: [Step; N]) -> Self {
        Vec::from(steps).into()
    }
}

/// An empty list fails each call with a message that says so.
impl From<Vec<Step>> for Script {
    fn from(steps: Vec<Step>) -> Self {
        let next = AtomicUsize::new(0);
        Self::from(move |_: &Call<'_>| {
            let step = steps.get(next.fetch_add(1, Relaxed)).or(steps.last());
            step.cloned().unwrap_or_else(|| Step::status(400).message("the script has no steps"))
        })
    }
}

impl fmt::Debug for Script {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Script").finish_non_exhaustive()
    }
}

/// The call that a script's closure is asked about.
#[derive(Debug)]
pub struct Call<'a> {
    pub(crate) number: usize,
    pub(crate) source: Source<'a>,
}

#[derive(Debug)]
pub(crate) enum Source<'a> {
    Memory {
        request: Request<'a>,
        model: &'a str,
        view: &'a OnceLock<View>,
    },
    #[cfg(feature = "server")]
    Http(&'a crate::Received),
}

impl Call<'_> {
    /// How many calls came before this one, under any script.
    pub fn number(&self) -> usize {
        self.number
    }

    /// The size of the request, without reading it: its body, or in memory its text.
    pub fn bytes(&self) -> usize {
        match &self.source {
            Source::Memory { request, .. } => request.size().bytes(),
            #[cfg(feature = "server")]
            Source::Http(request) => request.body().len(),
        }
    }

    /// The request. It is read when this is first called.
    pub fn view(&self) -> &View {
        match &self.source {
            Source::Memory { request, model, view } => {
                view.get_or_init(|| View::of(*request, model))
            }
            #[cfg(feature = "server")]
            Source::Http(request) => request.view(),
        }
    }

    /// The HTTP request, if the call came to a server.
    #[cfg(feature = "server")]
    pub fn http(&self) -> Option<&crate::Received> {
        match self.source {
            Source::Http(request) => Some(request),
            Source::Memory { .. } => None,
        }
    }
}
