//! The built-in lambdas, which take events out of the process.

#[cfg(feature = "webhook")]
mod http;
#[cfg(feature = "nats")]
mod nats;
#[cfg(any(feature = "nats", feature = "webhook"))]
mod options;
#[cfg(feature = "otlp")]
mod otlp;
#[cfg(any(feature = "nats", feature = "webhook"))]
mod sharing;
mod stdout;
#[cfg(feature = "webhook")]
mod webhook;
#[cfg(any(feature = "nats", feature = "script", feature = "webhook"))]
pub(crate) mod worker;

#[cfg(feature = "nats")]
pub use self::nats::{Fleet, FleetError, FleetItem};
use crate::agent::{Resolver, TapSite};
use crate::tap::Handler;

/// The built-ins of this build, for one hub.
pub(crate) fn builtins() -> Vec<Box<dyn Resolver>> {
    #[cfg(feature = "webhook")]
    let clients = std::sync::Arc::<http::Clients>::default();
    #[cfg(feature = "nats")]
    let links = nats::Links::default();
    vec![
        builtin("builtin:stdout", |_| Ok(stdout::Stdout)),
        #[cfg(feature = "nats")]
        builtin("builtin:nats", move |site| nats::Publisher::new(site, &links)),
        #[cfg(feature = "otlp")]
        builtin("builtin:otlp", {
            let clients = clients.clone();
            move |site| otlp::Exporter::new(site, &clients)
        }),
        #[cfg(feature = "webhook")]
        builtin("builtin:webhook", move |site| webhook::Webhook::new(site, &clients)),
    ]
}

fn builtin<H: Handler>(
    name: &'static str,
    make: impl Fn(&TapSite) -> Result<H, String> + Send + Sync + 'static,
) -> Box<dyn Resolver> {
    Box::new(Builtin { name, make })
}

struct Builtin<F> {
    name: &'static str,
    make: F,
}

impl<H: Handler, F: Fn(&TapSite) -> Result<H, String> + Send + Sync> Resolver for Builtin<F> {
    fn resolve(&self, site: &TapSite) -> Option<Result<Box<dyn Handler>, String>> {
        (site.tap.lambda == self.name).then(|| Ok(Box::new((self.make)(site)?) as _))
    }

    fn name(&self) -> Option<&str> {
        Some(self.name)
    }
}
