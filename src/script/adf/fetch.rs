//! `sys_fetch`. The address rules are applied to what is connected to: after a name is resolved,
//! and again at each redirect.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, Response, Url};

use super::address::Refusal;
use super::arguments::{Arguments, CallError, Outcome, must_be};
use super::gate::{Gate, causes, failed};
use crate::event::MAX_PAYLOAD_BYTES;
use crate::json::Kind;
use crate::script::io::bounded;
use crate::script::world::World;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_REDIRECTS: usize = 10;

struct Request {
    url: Url,
    method: Method,
    headers: HeaderMap,
    body: Option<Bytes>,
}

pub(super) fn begin(
    world: Arc<World>,
    arguments: Arguments,
) -> Result<impl Future<Output = Outcome> + use<>, CallError> {
    let request = Request::read(arguments)?;
    let millis = arguments.of_kind("timeout_ms", Kind::Number, "a number")?;
    let limit = millis.map_or(Ok(DEFAULT_TIMEOUT), |millis| match millis.json().parse() {
        Ok(millis @ 1.0..) => Ok(bounded(Duration::from_millis(f64::round(millis) as u64))),
        _ => Err(must_be("timeout_ms", "at least 1")),
    })?;
    Ok(async move {
        let late = || CallError::new("TIMEOUT", format!("no answer in {} ms", limit.as_millis()));
        tokio::time::timeout(limit, fetch(&world, request)).await.map_err(|_| late())?
    })
}

async fn fetch(world: &World, mut request: Request) -> Outcome {
    for _ in 0..=MAX_REDIRECTS {
        let response = send(world, &request).await?;
        let location = response.headers().get(header::LOCATION).and_then(|to| to.to_str().ok());
        match (response.status().as_u16(), location) {
            (status @ (301..=303 | 307 | 308), Some(to)) => request.redirect(status, to)?,
            _ => return read(response).await,
        }
    }
    Err(CallError::new("FETCH_FAILED", format!("more than {MAX_REDIRECTS} redirects")))
}

async fn send(world: &World, request: &Request) -> Result<Response, CallError> {
    let Request { url, method, headers, body } = request;
    let name = url.host_str().unwrap_or_default();
    let port = url.port_or_known_default().filter(|_| matches!(url.scheme(), "http" | "https"));
    let port = port.ok_or_else(|| must_be("url", "an http:// or https:// address"))?;
    let allow_local = world.settings().allow_local_fetch;
    let gate = Gate { port, allow_local, host: world.host.clone() };
    let blocked = |why| CallError::new("FETCH_BLOCKED", format!("cannot reach {name}: {why}"));
    // A client does not take these to its resolver.
    if let Ok(ip) = name.trim_matches(['[', ']']).parse() {
        gate.check(ip).map_err(blocked)?;
    }
    let client = world.commons.fetcher.client(gate).await?;
    let mut request = client.request(method.clone(), url.clone()).headers(headers.clone());
    if let Some(body) = body {
        request = request.body(body.clone());
    }
    request.send().await.map_err(|error| {
        let refusal = causes(&error).find_map(|cause| cause.downcast_ref::<Refusal>().copied());
        refusal.map_or_else(|| failed(error), blocked)
    })
}

async fn read(mut response: Response) -> Outcome {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(failed)? {
        if body.len() + chunk.len() > MAX_PAYLOAD_BYTES {
            return Err(CallError::new("TOO_LARGE", "the response is over 16 MiB"));
        }
        body.extend_from_slice(&chunk);
    }
    let mut headers = BTreeMap::<_, String>::new();
    for (name, value) in response.headers() {
        let joined = headers.entry(name.as_str()).or_default();
        joined.push_str(if joined.is_empty() { "" } else { ", " });
        joined.push_str(&String::from_utf8_lossy(value.as_bytes()));
    }
    let status = response.status();
    let json = serde_json::json!({
        "status": status.as_u16(),
        "statusText": status.canonical_reason().unwrap_or_default(),
        "headers": headers,
        "body": String::from_utf8_lossy(&body),
    });
    Ok(json.to_string())
}

impl Request {
    fn read(arguments: Arguments) -> Result<Self, CallError> {
        let url = arguments.text("url")?.parse().map_err(|_| must_be("url", "a whole address"))?;
        let method = arguments.optional_text("method")?.unwrap_or("GET".into()).to_uppercase();
        let method = method.parse().map_err(|_| must_be("method", "an HTTP method"))?;
        let mut headers = HeaderMap::new();
        let given = arguments.of_kind("headers", Kind::Object, "an object")?;
        for (name, value) in given.iter().flat_map(|given| given.members()) {
            let (name, value) = (name.decode(), value.as_text().map(|text| text.decode()));
            let value = value.and_then(|value| HeaderValue::from_str(&value).ok());
            let header = name.parse::<HeaderName>().ok().zip(value);
            let added = header.and_then(|(name, value)| headers.try_append(name, value).ok());
            added.ok_or_else(|| must_be(&format!("headers.{name}"), "a header, with a string"))?;
        }
        let body = arguments.optional_text("body")?.map(|body| body.into_owned().into());
        Ok(Self { url, method, headers, body })
    }

    /// As a browser does it.
    fn redirect(&mut self, status: u16, location: &str) -> Result<(), CallError> {
        let url = self.url.join(location).map_err(|error| {
            CallError::new("FETCH_FAILED", format!("redirected to no address: {error}"))
        })?;
        let mut dropped = Vec::new();
        if url.origin() != self.url.origin() {
            // Any header that the script set may be a credential.
            dropped
                .extend(self.headers.keys().filter(|name| *name != header::CONTENT_TYPE).cloned());
        }
        if status == 303 && self.method != Method::HEAD
            || status < 303 && self.method == Method::POST
        {
            (self.method, self.body) = (Method::GET, None);
            dropped.extend([header::CONTENT_TYPE, header::CONTENT_LENGTH]);
        }
        dropped.into_iter().for_each(|name| _ = self.headers.remove(name));
        self.url = url;
        Ok(())
    }
}
