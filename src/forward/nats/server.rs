//! Where a fleet's servers are, and how to get in.

use std::path::PathBuf;
use std::time::Duration;

use async_nats::{ConnectOptions, ServerAddr};
use percent_encoding::percent_decode_str;

use crate::forward::options::Options;

pub(super) const EXAMPLE_URL: &str = "nats://localhost:4222";

/// It has no `Debug`, as it holds secrets.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Server {
    /// Without their credentials.
    addresses: Vec<ServerAddr>,
    token: Option<String>,
    user: Option<String>,
    password: Option<String>,
    nkey: Option<String>,
    credentials_file: Option<PathBuf>,
    ca_file: Option<PathBuf>,
    cert_file: Option<PathBuf>,
    key_file: Option<PathBuf>,
}

impl Server {
    pub fn from_options(options: &mut Options) -> Result<Self, String> {
        let urls = options.url(EXAMPLE_URL)?;
        let access = Self {
            addresses: Vec::new(),
            token: options.text("token")?,
            user: options.text("user")?,
            password: options.text("password")?,
            nkey: options.text("nkey")?,
            credentials_file: options.file("credentials_file")?,
            ca_file: options.file("ca_file")?,
            cert_file: options.file("cert_file")?,
            key_file: options.file("key_file")?,
        };
        access.at(&urls)
    }

    pub fn from_environment(urls: &str) -> Result<Self, String> {
        let text = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let access = Self {
            addresses: Vec::new(),
            token: text("NATS_TOKEN"),
            user: text("NATS_USER"),
            password: text("NATS_PASSWORD"),
            nkey: text("NATS_NKEY_SEED"),
            credentials_file: text("NATS_CREDS").map(Into::into),
            ca_file: text("NATS_CA").map(Into::into),
            cert_file: text("NATS_CERT").map(Into::into),
            key_file: text("NATS_KEY").map(Into::into),
        };
        access.at(urls)
    }

    /// async-nats ignores a URL's `user:password@` or `token@`, so they are taken out here.
    fn at(mut self, urls: &str) -> Result<Self, String> {
        let not_a_url = || format!("a NATS URL looks like {EXAMPLE_URL} or tls://host:4222");
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        for url in urls.split(',') {
            let address = url.trim().parse::<ServerAddr>().ok();
            let address = address.filter(|it| !it.is_websocket() && !it.host().is_empty());
            let mut url = address.ok_or_else(not_a_url)?.into_inner();
            // A `/`, `?` or `#` in a password would make the start of it pass for the host.
            if url.path().len() > 1 || url.query().or(url.fragment()).is_some() {
                return Err(not_a_url() + "; percent-encode any / ? # or , in a password");
            }
            match (url.username(), url.password()) {
                ("", None) => {}
                (token, None) => self.token = Some(decoded(token)),
                (user, Some(password)) => {
                    (self.user, self.password) = (Some(decoded(user)), Some(decoded(password)));
                }
            }
            _ = (url.set_username(""), url.set_password(None));
            self.addresses.push(ServerAddr::from_url(url).map_err(|_| not_a_url())?);
        }
        if self.user.is_some() != self.password.is_some() {
            return Err("a NATS user and password go together".into());
        }
        if self.cert_file.is_some() != self.key_file.is_some() {
            return Err("a NATS client certificate and its key go together".into());
        }
        Ok(self)
    }

    /// For messages.
    pub fn name(&self) -> String {
        let name = |it: &ServerAddr| format!("{}://{}:{}", it.scheme(), it.host(), it.port());
        self.addresses.iter().map(name).collect::<Vec<_>>().join(",")
    }

    pub async fn connect(self, mut options: ConnectOptions) -> Result<async_nats::Client, String> {
        options = options.name("umbilical").ping_interval(Duration::from_secs(10));
        options = self.token.into_iter().fold(options, ConnectOptions::token);
        options = self.nkey.into_iter().fold(options, ConnectOptions::nkey);
        options = self.ca_file.into_iter().fold(options, ConnectOptions::add_root_certificates);
        if let Some((user, password)) = self.user.zip(self.password) {
            options = options.user_and_password(user, password);
        }
        if let Some((certificate, key)) = self.cert_file.zip(self.key_file) {
            options = options.add_client_certificate(certificate, key);
        }
        if let Some(path) = self.credentials_file {
            let loaded = options.credentials_file(path).await;
            options =
                loaded.map_err(|error| format!("cannot use the credentials file: {error}"))?;
        }
        options.connect(self.addresses).await.map_err(|error| error.to_string())
    }
}
