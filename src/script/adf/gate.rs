//! HTTP clients that connect only to the addresses which a script may reach.

use std::collections::HashMap;
use std::error::Error;
use std::iter::successors;
use std::net::{IpAddr, SocketAddr, UdpSocket};
use std::sync::{Arc, Mutex};

use reqwest::Client;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use tokio::task::spawn_blocking;

use super::address::{Policy, Refusal};
use super::arguments::CallError;
use crate::agent::Host;
use crate::forward::worker::http_client;
use crate::sync::lock;

const MAX_CLIENTS: usize = 32;

/// A resolver is not told the port, and a pooled connection is not checked again. So there is a
/// client for each port and permission.
#[derive(Default)]
pub(in crate::script) struct Fetcher(Mutex<HashMap<(u16, bool), Client>>);

#[derive(Clone)]
pub(super) struct Gate {
    pub port: u16,
    pub allow_local: bool,
    pub host: Arc<Host>,
}

impl Fetcher {
    pub(super) async fn client(&self, gate: Gate) -> Result<Client, CallError> {
        let key = (gate.port, gate.allow_local);
        let known = lock(&self.0).get(&key).cloned();
        if let Some(client) = known {
            return Ok(client);
        }
        // A proxy would resolve names itself, behind the rules' back.
        let builder = http_client().no_proxy();
        // Building reads the system's certificates from disk.
        let built = spawn_blocking(|| builder.dns_resolver(gate).build()).await;
        let client =
            built.map_err(|error| CallError::new("FETCH_FAILED", error))?.map_err(failed)?;
        let mut clients = lock(&self.0);
        if clients.len() >= MAX_CLIENTS {
            clients.clear();
        }
        Ok(clients.entry(key).or_insert(client).clone())
    }
}

impl Gate {
    pub fn check(&self, ip: IpAddr) -> Result<(), Refusal> {
        let listening = lock(&self.host.addresses);
        let is_own = |ip| UdpSocket::bind((ip, 0)).is_ok();
        let policy = Policy { allow_local: self.allow_local, listening: &listening, is_own };
        policy.check(SocketAddr::new(ip, self.port))
    }
}

impl Resolve for Gate {
    fn resolve(&self, name: Name) -> Resolving {
        let gate = self.clone();
        Box::pin(async move {
            let found: Vec<_> =
                tokio::net::lookup_host((name.as_str(), gate.port)).await?.collect();
            found.iter().try_for_each(|address| gate.check(address.ip()))?;
            Ok(Box::new(found.into_iter()) as Addrs)
        })
    }
}

pub(super) fn causes(error: &reqwest::Error) -> impl Iterator<Item = &(dyn Error + 'static)> {
    successors(Some(error as &dyn Error), |&error| error.source())
}

/// Leaves the url out, as it may hold a credential.
pub(super) fn failed(error: reqwest::Error) -> CallError {
    let error = error.without_url();
    let causes: Vec<_> = causes(&error).map(ToString::to_string).collect();
    CallError::new("FETCH_FAILED", causes.join(": "))
}
