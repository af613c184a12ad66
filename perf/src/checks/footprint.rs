//! Memory, threads and idle CPU time.

use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result};
use cpu_time::ProcessTime;
use umbilical::Hub;

use super::Figure;
use crate::job::{Job, Shape};
use crate::ours::{Setup, carry_everything};
use crate::workload;

/// Long enough for the hub to park, its idle threads to end, and memory to be given back.
const QUIET: Duration = Duration::from_secs(3);

/// A number from the kernel's page on this process; sizes are in KiB.
fn status(name: &str) -> Result<f64> {
    let page = fs::read_to_string("/proc/self/status").context("this check needs Linux's /proc")?;
    let rest = page.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
    Ok(rest.and_then(|rest| rest.split_whitespace().next()).context("no such line")?.parse()?)
}

pub fn idle_agents() -> Result<Vec<Figure>> {
    let Shape { agents, taps, .. } = Shape::MANY_AGENTS;
    let (hub, event) = (Hub::new(), workload::small()[0]);
    let load = |number: usize| {
        let agent = hub.agent(format!("agent-{number}")).load()?;
        for tap in 0..taps.count() {
            agent.tap(Setup::DEFAULT.tap(tap).types([event.event_type]), |_, _| Ok(()))?;
        }
        agent.publish(event.event_type, event.payload)?;
        agent.flush()?;
        Ok(agent)
    };
    let _first = load(0)?;
    thread::sleep(QUIET);
    let (memory, threads) = (status("VmRSS")?, status("Threads")?);
    let _others = (1..=agents).map(load).collect::<Result<Vec<_>>>()?;
    thread::sleep(QUIET);
    let (started, cpu) = (Instant::now(), ProcessTime::try_now()?);
    thread::sleep(QUIET);
    let busy = cpu.try_elapsed()?.div_duration_f64(started.elapsed());
    // The shared pools may grow to the machine's width, whatever the number of agents.
    let cores = thread::available_parallelism()?.get() as f64;
    Ok(vec![
        Figure::new("KiB for each agent", (status("VmRSS")? - memory) / agents as f64)
            .at_most(64.0),
        Figure::new("threads added by 1,000 agents", status("Threads")? - threads).at_most(cores),
        Figure::new("ms of CPU a second", busy * 1e3).at_most(1.0),
    ])
}

pub fn busy_agents() -> Result<Vec<Figure>> {
    let job = Job::new(workload::small(), Shape::MANY_AGENTS)?;
    let before = status("VmRSS")?;
    job.measure(Duration::from_secs(2), |_, sinks| Setup::DEFAULT.start(&job, sinks))?;
    Ok(vec![Figure::new("MiB at the peak", (status("VmHWM")? - before) / 1024.0).at_most(256.0)])
}

pub fn replay_memory() -> Result<Vec<Figure>> {
    let payload = format!(r#"{{"text":"{}"}}"#, "x".repeat(1 << 20));
    let hub = Hub::new();
    let agent = hub.load(carry_everything("large", true))?;
    let before = status("VmRSS")?;
    for _ in 0..2_000 {
        // An owned payload travels by reference, so this is the case that could pin memory.
        agent.publish_wait("custom.large", payload.clone())?;
    }
    agent.flush()?;
    thread::sleep(QUIET);
    Ok(vec![
        Figure::new("MiB left resident", (status("VmRSS")? - before) / 1024.0).at_most(64.0),
        Figure::new("MiB at the peak", (status("VmHWM")? - before) / 1024.0),
    ])
}
