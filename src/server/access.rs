//! Who may ask: the token, and the checks that keep other sites' pages out.

use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, Uri, header};
use subtle::ConstantTimeEq;

use super::Daemon;
use super::error::{ApiError, Code};

pub(super) struct Access {
    token: String,
    hosts: Vec<Authority>,
    /// Only a name can be rebound to us, so a daemon on the network need not know its addresses.
    allows_any_address: AtomicBool,
}

impl Access {
    pub fn new(token: String, hosts: &[String]) -> io::Result<Self> {
        let invalid = |fault: String| io::Error::new(io::ErrorKind::InvalidInput, fault);
        if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(invalid("the token must be printable ASCII, without spaces".into()));
        }
        let parse = |host: &String| {
            let fault = |_| invalid(format!("{host:?} is not a host name, such as example.com"));
            host.parse().map_err(fault)
        };
        let hosts = hosts.iter().map(parse).collect::<Result<_, _>>()?;
        Ok(Self { token, hosts, allows_any_address: false.into() })
    }

    pub fn token(&self) -> &str {
        &self.token
    }

    pub fn allow_any_address(&self) {
        self.allows_any_address.store(true, Relaxed);
    }

    fn is_named(&self, host: &Authority) -> bool {
        self.hosts.iter().any(|allowed| allowed.host().eq_ignore_ascii_case(host.host()))
    }

    fn is_our_host(&self, host: &Authority) -> bool {
        let is_address = || self.allows_any_address.load(Relaxed) && address_of(host).is_some();
        is_loopback(host) || self.is_named(host) || is_address()
    }

    /// A page on another port of this machine is another site. Behind a proxy that rewrites
    /// `Host`, the page has the proxy's name.
    fn is_our_origin(&self, origin: &HeaderValue, host: Option<&Authority>) -> bool {
        let origin = Uri::try_from(origin.as_bytes()).ok().filter(|uri| uri.scheme().is_some());
        let Some((origin, host)) = origin.as_ref().and_then(Uri::authority).zip(host) else {
            return false;
        };
        match (is_loopback(origin), is_loopback(host)) {
            (true, true) => origin.port_u16() == host.port_u16(),
            (false, true) => self.is_named(origin),
            _ => origin == host,
        }
    }
}

fn address_of(host: &Authority) -> Option<IpAddr> {
    host.host().trim_matches(['[', ']']).parse().ok()
}

fn is_loopback(host: &Authority) -> bool {
    host.host().eq_ignore_ascii_case("localhost")
        || address_of(host).is_some_and(|address| address.to_canonical().is_loopback())
}

pub(super) async fn check_site(
    State(daemon): State<Arc<Daemon>>,
    request: Request,
) -> Result<Request, ApiError> {
    let (access, headers) = (&daemon.access, request.headers());
    let written = headers.get(header::HOST).map(HeaderValue::as_bytes);
    let written = written.or_else(|| Some(request.uri().authority()?.as_str().as_bytes()));
    let host = written.and_then(|host| Authority::try_from(host).ok());
    if let Some(written) = written
        && !host.as_ref().is_some_and(|host| access.is_our_host(host))
    {
        let host = String::from_utf8_lossy(written);
        let fix = "if it is one of this daemon's names, start it with --allow-host";
        return Err(Code::ForeignHost.because(format!("the Host {host:?} is foreign; {fix}")));
    }
    match headers.get(header::ORIGIN) {
        Some(origin) if !access.is_our_origin(origin, host.as_ref()) => {
            Err(Code::ForeignOrigin.because(format!("the Origin {origin:?} is foreign")))
        }
        _ => Ok(request),
    }
}

pub(super) async fn check_token(
    State(daemon): State<Arc<Daemon>>,
    request: Request,
) -> Result<Request, ApiError> {
    let value = request.headers().get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
    let bearer = value.and_then(|value| value.split_once(' '));
    let fault = match bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) {
        None => "send `Authorization: Bearer <token>`",
        Some((_, token)) => match token.trim().as_bytes().ct_eq(daemon.access.token.as_bytes()) {
            is_equal if is_equal.into() => return Ok(request),
            _ => "the token is wrong",
        },
    };
    let place = "the token is the daemon's UMBILICAL_TOKEN, or else in its state folder";
    Err(Code::Unauthorized.because(format!("{fault}; {place}")))
}
