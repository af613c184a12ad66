//! `umbilical run`.

mod feed;
mod player;
mod summary;
mod watch;

use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use umbilical::{Hub, StateFolder};

use self::feed::Feed;
use self::player::Player;
use self::watch::Watch;
use super::check::read_config;
use super::exit::{Done, Failure, Outcome};
use super::input::Inputs;
use super::{progress, terminal};

/// Far above what the player lets pile up, which leaves room for the events that taps emit.
const TAP_QUEUE_BYTES: usize = 1 << 30;

/// Play event files through an agent's taps, then print each tap's counters
#[derive(clap::Args)]
#[command(after_help = "Example:\n  umbilical run examples/agent examples/events.jsonl")]
pub struct Arguments {
    /// The agent's folder, or its config file
    agent: PathBuf,

    /// Event files, one JSON object per line; `-` or none is standard input
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Keep state in this folder, so that `seq` and durable taps go on from the last run
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
}

pub fn run(arguments: Arguments) -> Outcome {
    let config = read_config(&arguments.agent)?;
    let mut inputs = Inputs::check(arguments.files)?;
    let mut builder = Hub::builder()
        .buckets_follow_timestamps(true)
        .tap_queue_bytes(TAP_QUEUE_BYTES)
        .drain_timeout(Duration::MAX);
    if let Some(path) = arguments.state {
        builder = builder.state(StateFolder::open(path).map_err(Failure::of)?);
    }
    let (hub, watch) = (builder.build(), Watch::new()?);
    let agent = hub.load(config)?;
    let mut player = Player::new(&agent)?;
    // The bar would be drawn through the lines of `builtin:stdout`.
    if !(player.prints() && terminal::output_is_terminal()) {
        inputs.show_progress();
    }
    let (feed, cutter) = Feed::start(inputs);
    let ending = watch.start(hub, agent.clone(), cutter, player.prints());
    let played = player.play(&feed);
    let Some(hub) = ending.take_hub() else {
        loop {
            thread::park();
        }
    };
    hub.shutdown();
    // Only a flush tells of a spool that could not commit.
    let played = played.and_then(|()| agent.flush().map_err(Failure::of));
    progress::clear();
    player.check_output()?;
    terminal::say(&summary::describe(&agent, &player.tally));
    let done = played.map(|()| player.rejections.finish())?;
    Ok(ending.signal.get().copied().map_or(done, Done::BySignal))
}
