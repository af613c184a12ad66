//! POSTing to a receiver.

use std::error::Error;
use std::future::pending;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, RETRY_AFTER};
use reqwest::{Certificate, Client, Response, StatusCode, Url};
use serde_json::Value;

use super::options::Options;
use super::sharing::Sharing;
use super::worker::{Worker, http_client};
use crate::sync::lock;
use crate::tap::{Cause, Setback};

const MAX_ANSWER_BYTES: usize = 64 << 10;

/// A hub's HTTP clients. Each is shared by all the taps that trust the same certificates.
#[derive(Default)]
pub(super) struct Clients(Sharing<Trust, Transport>);

#[derive(Clone, PartialEq, Eq, Hash)]
enum Trust {
    /// Plain HTTP must work on a machine without certificates.
    Nothing,
    System,
    Only(Vec<u8>),
}

struct Transport {
    trust: Trust,
    /// Made for the first request.
    started: Mutex<Option<Arc<(Worker, Client)>>>,
}

pub(super) struct Endpoint {
    pub url: Url,
    headers: HeaderMap,
    timeout: Duration,
    transport: Arc<Transport>,
}

impl Endpoint {
    pub fn new(
        options: &mut Options,
        example_url: &str,
        content_type: &'static str,
        clients: &Clients,
    ) -> Result<Self, String> {
        let url = Url::parse(&options.url(example_url)?).ok();
        let url = url
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or(format!("options.url must be an http or https URL, such as {example_url}"))?;
        let mut headers = HeaderMap::new();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
        let expected = "an object of HTTP header names and one-line strings";
        headers.extend(options.get("headers", expected, read_headers)?.unwrap_or_default());
        let trust = match options.file("ca_file")? {
            Some(path) => std::fs::read(path)
                .ok()
                .filter(|pem| Certificate::from_pem_bundle(pem).is_ok_and(|all| !all.is_empty()))
                .map(Trust::Only)
                .ok_or("options.ca_file must hold PEM certificates")?,
            None if url.scheme() == "https" => Trust::System,
            None => Trust::Nothing,
        };
        let transport = clients.0.get(trust, |trust| Transport { trust, started: None.into() });
        Ok(Self { url, headers, timeout: options.timeout()?, transport })
    }

    /// Gives the start of a 2xx answer.
    pub fn post(&self, body: Bytes) -> impl Future<Output = Result<Vec<u8>, Untaken>> + use<> {
        // The rest of a URL can be a secret.
        let origin = self.url.origin().ascii_serialization();
        let prepared = self.transport.start().map(|started| {
            let request = started.1.post(self.url.clone()).headers(self.headers.clone());
            (started, request.timeout(self.timeout).body(body))
        });
        async move {
            let (started, request) = prepared.map_err(Untaken::unanswered)?;
            let exchange = async move {
                let response = request.send().await;
                read_answer(response.map_err(|error| Untaken::unanswered(describe(error)))?).await
            };
            let outcome = started.0.run(exchange).await;
            outcome
                .unwrap_or_else(|| Err(Untaken::unanswered("the request was cut off".into())))
                .map_err(|it| Untaken { error: format!("{origin}: {}", it.error), ..it })
        }
    }
}

/// Why a request was not taken.
pub(super) struct Untaken {
    pub status: Option<StatusCode>,
    pub error: String,
    retry_after: Option<Duration>,
}

impl Untaken {
    fn unanswered(error: String) -> Self {
        Self { status: None, error, retry_after: None }
    }

    /// For a request that is worth sending again.
    pub fn unavailable(self) -> Setback {
        Setback { cause: Cause::Unavailable { retry_after: self.retry_after }, error: self.error }
    }
}

fn read_headers(value: &Value) -> Option<HeaderMap> {
    let header = |(name, value): (&String, &Value)| {
        // A token that was read from a file tends to end in a line break.
        let mut value = HeaderValue::from_str(value.as_str()?.trim()).ok()?;
        value.set_sensitive(true);
        Some((HeaderName::try_from(name).ok()?, value))
    };
    value.as_object()?.iter().map(header).collect()
}

/// The answer's text is never quoted, as a receiver may echo the credentials that it refuses.
async fn read_answer(mut response: Response) -> Result<Vec<u8>, Untaken> {
    // Reading the answer lets the connection be used again.
    let mut answer = Vec::new();
    while answer.len() < MAX_ANSWER_BYTES
        && let Ok(Some(chunk)) = response.chunk().await
    {
        answer.extend_from_slice(&chunk);
    }
    let (status, retry_after) = (response.status(), retry_after(response.headers()));
    let untaken = || Untaken { status: Some(status), error: format!("HTTP {status}"), retry_after };
    status.is_success().then_some(answer).ok_or_else(untaken)
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?;
    let until_date =
        || httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok();
    text.parse().ok().map(Duration::from_secs).or_else(until_date)
}

/// The innermost cause, which has no URL in it.
fn describe(error: reqwest::Error) -> String {
    if error.is_timeout() {
        return "no answer within timeout_ms".into();
    }
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}

impl Transport {
    fn start(&self) -> Result<Arc<(Worker, Client)>, String> {
        let mut started = lock(&self.started);
        if let Some(started) = &*started {
            return Ok(started.clone());
        }
        let worker =
            Worker::start("umbilical-http", pending::<()>()).map_err(|error| error.to_string())?;
        let client = self.client().map_err(describe)?;
        Ok(started.insert(Arc::new((worker, client))).clone())
    }

    fn client(&self) -> reqwest::Result<Client> {
        let builder = http_client();
        match &self.trust {
            Trust::Nothing => builder.tls_certs_only([]),
            Trust::System => builder,
            Trust::Only(pem) => builder.tls_certs_only(Certificate::from_pem_bundle(pem)?),
        }
        .build()
    }
}
