//! `umbilical serve`.

use std::io::{self, IsTerminal};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use reqwest::Url;
use tempfile::TempDir;
use tokio::net::{TcpListener, TcpSocket, lookup_host};
use tokio::runtime::Runtime;
use tokio::sync::oneshot;
use tokio::time::sleep;
use umbilical::server::Server;
use umbilical::{Hub, StateFolder};

use super::discovery::{self, Announcement, DEFAULT_ADDRESS};
use super::exit::{Done, Failure, Outcome};
use super::signals::Signals;
use super::{demo, terminal};

/// With the server's own time for publishers and readers, this stays within `STOP_DEADLINE`.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(3);
const STOP_DEADLINE: Duration = Duration::from_millis(4600);
const STOP_STEPS: u32 = 20;
/// Many systems allow a process 1,024 at first, which is fewer than our connections.
const OPEN_FILES: u64 = 1 << 16;
const LISTEN_BACKLOG: u32 = 4096;

/// Run the daemon: publish over HTTP, and follow every agent at /events
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  umbilical serve --demo\n  umbilical serve examples/agent")]
pub struct Arguments {
    /// Agents' folders or config files. Each is reloaded when it changes
    #[arg(value_name = "AGENT")]
    agents: Vec<PathBuf>,

    /// Also play a few made-up agents, to watch on the live page. Without a state folder of your
    /// choice, nothing is kept
    #[arg(long)]
    demo: bool,

    /// Where to listen; port 0 picks a free one
    #[arg(long, value_name = "HOST:PORT", default_value = DEFAULT_ADDRESS)]
    listen: String,

    /// Keep state in this folder. The default is UMBILICAL_STATE, or else a folder for this user
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,

    /// Also answer requests for this host name, as behind a proxy. Repeat it for several
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,

    /// Also show at /events what a fleet publishes to this NATS server
    #[cfg(feature = "nats")]
    #[arg(long, value_name = "NATS_URL")]
    follow: Option<String>,
}

pub fn run(arguments: Arguments) -> Outcome {
    let _ = rlimit::increase_nofile_limit(OPEN_FILES);
    // Events come and go in the buffers of many threads, and each remnant would keep 2 MiB.
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::disable_transparent_huge_pages(true);
    let runtime = Runtime::new().map_err(Failure::of)?;
    let outcome = runtime.block_on(serve(arguments));
    runtime.shutdown_background();
    outcome
}

async fn serve(arguments: Arguments) -> Outcome {
    let Arguments { agents, demo, listen, state, allow_host, .. } = arguments;
    #[cfg(feature = "nats")]
    let fleet = arguments.follow.map(|url| umbilical::Fleet::follow(&url, None));
    #[cfg(feature = "nats")]
    let fleet = fleet.transpose().map_err(Failure::of)?;
    let mut signals = Signals::listen().map_err(Failure::of)?;
    let state = state.or_else(discovery::state_from_environment);
    let scratch = (demo && state.is_none()).then(TempDir::new).transpose().map_err(Failure::of)?;
    let state = state.or(scratch.as_ref().map(|folder| folder.path().into()));
    let state = StateFolder::open(state.map_or_else(discovery::default_state, Ok)?);
    let state = state.map_err(Failure::of)?;
    let cannot_listen = |error| Failure::Message(format!("cannot listen on {listen}: {error}"));
    let listener = bind(&listen).await.map_err(cannot_listen)?;
    let address = listener.local_addr().map_err(cannot_listen)?;

    let hub = Hub::builder().state(state.clone()).drain_timeout(DRAIN_TIMEOUT).build();
    let mut builder = Server::builder(hub);
    for host in allow_host.iter().chain([&listen]) {
        builder = builder.allow_host(host);
    }
    if let Some(token) = discovery::token_from_environment() {
        builder = builder.token(token);
    }
    let server = builder.build().map_err(Failure::of)?;
    if !address.ip().is_loopback() {
        tracing::warn!("{address} is not loopback, and the token and events travel unencrypted");
    }

    // Holding the output keeps our line ahead of those of `builtin:stdout`.
    let output = io::stdout().lock();
    server.start(address, &agents)?;
    if demo {
        demo::start(server.hub())?;
    }
    let _announcement = Announcement::new(state.path(), address).map_err(|error| {
        Failure::Message(format!("cannot write to {}: {error}", state.path().display()))
    })?;
    let _ = terminal::print(format!("listening on http://{address}\n").as_bytes());
    drop(output);
    terminal::say(&invitation(address, server.token(), state.path(), scratch.is_some()));
    if demo {
        terminal::say("some of the demo's taps lose events on purpose, so expect warnings\n");
    }
    #[cfg(feature = "nats")]
    if let (Some(fleet), server) = (fleet, server.clone()) {
        tokio::spawn(async move { fleet.relay_to(server.hub()).await });
    }

    let (tell_stopping, stopping) = oneshot::channel();
    let stop = async move {
        signals.next().await;
        let _ = tell_stopping.send(());
    };
    let serving = tokio::spawn(async move { server.serve(listener, stop).await });
    let too_late = async {
        let _ = stopping.await;
        // In steps, so that a machine that was suspended meanwhile still gets to log its losses.
        for _ in 0..STOP_STEPS {
            sleep(STOP_DEADLINE / STOP_STEPS).await;
        }
    };
    tokio::select! {
        served = serving => served.map_err(Failure::of)?,
        () = too_late => tracing::warn!("stopping without waiting any longer for the agents"),
    }
    Ok(Done::Cleanly)
}

/// Standard error is often a log, so a token that outlasts the process goes only to a terminal.
fn invitation(address: SocketAddr, token: &str, state: &Path, is_scratch: bool) -> String {
    let page = format!("http://{}/", discovery::reachable(address));
    let is_minted = discovery::token_from_environment().is_none();
    if io::stderr().is_terminal() || is_minted && is_scratch {
        let encoded = Url::parse_with_params("about:blank", [("token", token)]);
        let encoded = encoded.expect("the base is a URL");
        return format!("live page: {page}#{}\n", encoded.query().unwrap_or_default());
    }
    let file = state.join("token").display().to_string();
    let place = if is_minted { &file } else { "UMBILICAL_TOKEN" };
    format!("live page: {page} (sign in with the token in {place})\n")
}

/// With a queue for all the readers that come back at once after a restart.
async fn bind(listen: &str) -> io::Result<TcpListener> {
    let addresses = lookup_host(listen).await?;
    let address =
        addresses.min_by_key(|address| address.is_ipv6()).ok_or(io::ErrorKind::NotFound)?;
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // On Windows the same option would let another program take the port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(LISTEN_BACKLOG)
}
