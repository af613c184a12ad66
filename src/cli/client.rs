//! What `tail` and `emit` share: which daemon to ask, and how.

use std::error::Error;
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use reqwest::{Method, RequestBuilder, Response, Url, redirect};
use umbilical::StateFolder;

use super::discovery::{self, DEFAULT_ADDRESS, Running};
use super::exit::Failure;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Three heartbeats.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(45);

#[derive(clap::Args)]
pub struct Target {
    /// The daemon's address. The default is that of the daemon on this machine
    #[arg(long, value_name = "URL", value_parser = parse_url)]
    url: Option<Url>,

    /// Take the address and token from the daemon that has this state folder
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
}

impl Target {
    pub fn fleet_url(&self) -> Option<&Url> {
        self.url.as_ref().filter(|url| matches!(url.scheme(), "nats" | "tls"))
    }
}

fn parse_url(text: &str) -> Result<Url, String> {
    let whole = if text.contains("://") { text.into() } else { format!("http://{text}") };
    let url = Url::parse(&whole).map_err(|error| error.to_string())?;
    let is_known = matches!(url.scheme(), "http" | "https" | "nats" | "tls");
    is_known.then_some(url).ok_or_else(|| "it must start with http://, https:// or nats://".into())
}

pub struct Client {
    http: reqwest::Client,
    url: Url,
    token: Option<String>,
    /// What was asked for, or with no URL asked for, the state folder that was found.
    target: Target,
}

impl Client {
    pub fn new(mut target: Target) -> Result<Self, Failure> {
        if target.fleet_url().is_some() {
            return Err(Failure::Message("--url must be a daemon's, not a NATS server's".into()));
        }
        if target.url.is_none() && target.state.is_none() {
            target.state = local_state()?;
        }
        let url = match (&target.url, &target.state) {
            (Some(url), _) => url.clone(),
            (None, Some(state)) => Running::in_folder(state).ok_or_else(|| none_in(state))?.url,
            (None, None) => parse_url(DEFAULT_ADDRESS).map_err(Failure::Message)?,
        };
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds anywhere")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut http = (reqwest::Client::builder().redirect(redirect::Policy::none()))
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(SILENCE_TIMEOUT);
        if target.url.is_none() || is_loopback(&url) {
            http = http.no_proxy();
        }
        if url.scheme() == "http" {
            // Loading the system's certificates is slow, and fails on a machine that has none.
            http = http.tls_certs_only([]);
        }
        let http = http.build().map_err(|error| Failure::Message(root_cause(&error)))?;
        let mut client = Self { http, url, token: None, target };
        client.look_again();
        Ok(client)
    }

    /// A daemon that has restarted may have another port or token. Says whether it is worth asking.
    pub fn look_again(&mut self) -> bool {
        let state = match (&self.target.url, &self.target.state) {
            (None, Some(state)) => {
                let Some(running) = Running::in_folder(state) else { return false };
                self.url = running.url;
                Some(running.state)
            }
            (Some(_), Some(state)) => Some(state.clone()),
            // A token that we found ourselves goes to its own daemon only.
            (_, None) => {
                let mut all = Running::all().into_iter();
                all.find(|running| is_same_place(&running.url, &self.url)).map(|found| found.state)
            }
        };
        let minted = || StateFolder::token_in(state?).ok().flatten();
        self.token = discovery::token_from_environment().or_else(minted).or(self.token.take());
        true
    }

    /// Its address, without any password.
    pub fn place(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    pub fn request(
        &self,
        method: Method,
        path: &[&str],
        query: &[(&str, String)],
    ) -> RequestBuilder {
        let mut url = self.url.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        self.token.iter().fold(self.http.request(method, url), RequestBuilder::bearer_auth)
    }

    pub fn unreachable(&self, error: &reqwest::Error) -> String {
        let hint = if error.is_connect() { "; is `umbilical serve` running?" } else { "" };
        format!("no answer from {}: {}{hint}", self.place(), root_cause(error))
    }

    /// What the daemon said was wrong.
    pub async fn refusal(&self, response: Response) -> String {
        let status = response.status();
        let body = response.bytes().await.unwrap_or_default();
        let body: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
        let cause = body["error"].as_str().map(|error| format!(": {error}")).unwrap_or_default();
        let hint = if status == 401 { "; set UMBILICAL_TOKEN, or give --state DIR" } else { "" };
        format!("{} answered {status}{cause}{hint}", self.place())
    }
}

/// The state folder of this user's daemon. With `None`, another program's may be at the usual port.
fn local_state() -> Result<Option<PathBuf>, Failure> {
    if let Some(default) =
        discovery::default_state().ok().and_then(|path| Running::in_folder(&path))
    {
        return Ok(Some(default.state));
    }
    match &Running::all()[..] {
        [] => Ok(discovery::state_from_environment()),
        [only] => Ok(Some(only.state.clone())),
        several => {
            let urls: Vec<_> = several.iter().map(|running| running.url.as_str()).collect();
            let urls = urls.join(", ");
            Err(Failure::Message(format!("several daemons are running; give --url one of {urls}")))
        }
    }
}

fn none_in(state: &std::path::Path) -> Failure {
    let (state, fix) = (state.display(), "start one with `umbilical serve`");
    Failure::Message(format!("no daemon is running with the state folder {state}; {fix}"))
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

fn is_same_place(a: &Url, b: &Url) -> bool {
    a.origin() == b.origin() || a.port() == b.port() && is_loopback(a) && is_loopback(b)
}

pub fn root_cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
