//! A warm script on every event of the mix. Ours also validates each payload, and publishes
//! `lambda.started` and `lambda.completed` for each call; the peer only parses and calls.

use std::fs;
use std::io::Write;
use std::sync::mpsc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context as _, Result, ensure};
use rquickjs::{Context, Function, Module, Promise, Runtime};
use umbilical::config::TapConfig;
use umbilical::{Hub, Tap};

use super::Row;
use crate::contest::{Contender, Contest, Unit};
use crate::ours::carry_everything;
use crate::workload::Events;

pub const ROW: Row = Row { id: "script", unit: Unit::Rate("M calls/s"), target: 2.0, contest };

const MAX_QUEUED: usize = 2048;
/// A short input is repeated, or a pass would largely time the wait for its report.
const PASS_EVENTS: usize = 40_000;

/// Counts every type, and adds up what tools and models did.
const USAGE: &str = "
    if (event.event_type === 'llm.completed') sum += event.payload.input_tokens ?? 0;
    else if (event.event_type === 'tool.completed') sum += event.payload.name?.length ?? 0;";

/// The worst case for us: every payload is needed whole.
const WHOLE: &str = "sum += Object.keys(event.payload).length;";

/// Answers `custom.report` with what it has seen since the last one.
fn module(work: &str) -> String {
    format!(
        "let counts = new Map(), sum = 0;
        export async function onEvent(event) {{
            if (event.event_type === 'custom.report') return report();
            counts.set(event.event_type, (counts.get(event.event_type) ?? 0) + 1);
            {work}
        }}
        function report() {{
            const payload = {{ counts: [...counts], sum }};
            counts = new Map(), sum = 0;
            return adf.emit_event({{ event_type: 'custom.seen', payload }});
        }}"
    )
}

fn contest(mix: Events) -> Result<Contest> {
    let mix: Events = mix.repeat(PASS_EVENTS.div_ceil(mix.len())).leak();
    let pair = |work, suffix| -> Result<_> {
        let source = module(work);
        let mut expected = String::new();
        peer(&source, mix, &mut |pass| {
            expected = pass()?;
            Ok(0.0)
        })?;
        let contender = |name: &str, side: Side| {
            let (source, expected) = (source.clone(), expected.clone());
            Contender::new(format!("{name}{suffix}"), move |time| {
                side(&source, mix, &mut |pass| rate(pass, time, &expected, mix.len()))
            })
        };
        Ok((contender("umbilical", ours), contender("rquickjs + JSON.parse", peer)))
    };
    let (usage, whole) = (pair(USAGE, "")?, pair(WHOLE, ", whole payloads")?);
    Ok(Contest::new(usage.0, vec![usage.1]).aside(whole.0).aside(whole.1))
}

/// Plays the mix once, and gives the script's report.
type Pass<'a> = &'a mut dyn FnMut() -> Result<String>;
type Timer<'a> = &'a mut dyn FnMut(Pass) -> Result<f64>;
type Side = fn(&str, Events, Timer) -> Result<f64>;

fn rate(pass: Pass, time: Duration, expected: &str, events: usize) -> Result<f64> {
    let (started, mut calls) = (Instant::now(), 0);
    while calls == 0 || started.elapsed() < time {
        let seen = pass()?;
        ensure!(seen == expected, "the script saw {seen}, not {expected}");
        calls += events;
    }
    Ok(calls as f64 / started.elapsed().as_secs_f64() / 1e6)
}

fn ours(source: &str, mix: Events, timer: Timer) -> Result<f64> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("tap.js"), source)?;
    let mut tap = TapConfig::new("usage", "tap.js:onEvent", vec!["*".parse()?]);
    tap.max_rate_per_sec = Some(None);
    let mut config = carry_everything("agent", false);
    (config.folder, config.taps) = (Some(folder.path().into()), vec![tap]);
    let (hub, (sender, reports)) = (Hub::new(), mpsc::channel());
    let agent = hub.load(config)?;
    agent.tap(Tap::new("reports").types(["custom.seen"]).max_rate_per_sec(None), move |event, _| {
        Ok(sender.send(event.payload().to_string())?)
    })?;
    let report = || -> Result<String> {
        agent.publish_wait("custom.report", "{}")?;
        reports.recv_timeout(Duration::from_secs(60)).context("the script did not report")
    };
    report()?;
    // A host keeps its turn's scope while the turn lasts.
    let turns = mix.chunk_by(|a, b| (a.source, a.turn_id) == (b.source, b.turn_id));
    let scoped = |events: Events| {
        let turn = events[0].turn_id.map(|turn_id| agent.turn(turn_id));
        (turn.as_ref().unwrap_or(&agent).with_source(events[0].source), events)
    };
    let turns: Vec<_> = turns.map(scoped).collect();
    let mut unchecked = 0;
    timer(&mut || {
        for (scope, events) in &turns {
            // Publishing is the faster side, and must not fill the tap's queue.
            unchecked += events.len();
            while unchecked >= MAX_QUEUED / 4 && agent.taps()[0].queued > MAX_QUEUED as u64 {
                std::thread::sleep(Duration::from_micros(200));
            }
            unchecked %= MAX_QUEUED / 4;
            events.iter().try_for_each(|event| scope.publish_wait(event.event_type, event.payload))?;
        }
        report()
    })
}

fn peer(source: &str, mix: Events, timer: Timer) -> Result<f64> {
    // Only `seq` and the time are left to write while the clock runs.
    let rest = |event: &crate::workload::Event| {
        let text = |text| serde_json::Value::from(text).to_string();
        let (event_type, source) = (text(event.event_type), text(event.source));
        let turn = event.turn_id.map(|id| format!(r#""turn_id":{},"#, text(id))).unwrap_or_default();
        let payload = event.payload;
        format!(r#""event_type":{event_type},"source":{source},"agent_id":"agent",{turn}"payload":{payload}}}"#)
    };
    let last = r#""event_type":"custom.report"}"#.to_owned();
    let rests: Vec<_> = mix.iter().map(rest).chain([last]).collect();
    let clock = quanta::Clock::new();
    let (start, start_ms) = (clock.raw(), SystemTime::UNIX_EPOCH.elapsed()?.as_millis() as u64);
    Context::full(&Runtime::new()?)?.with(|ctx| {
        ctx.eval::<(), _>("var seen, adf = { emit_event(e) { seen = JSON.stringify(e.payload) } }")?;
        let (module, evaluated) = Module::declare(ctx.clone(), "tap.js", source)?.eval()?;
        evaluated.finish::<()>()?;
        let (on_event, mut seq) = (module.get::<_, Function>("onEvent")?, 0u64);
        timer(&mut || {
            for rest in &rests {
                seq += 1;
                let now_ms = start_ms + clock.delta_as_nanos(start, clock.raw()) / 1_000_000;
                let mut json = Vec::with_capacity(rest.len() + 64);
                write!(json, r#"{{"seq":{seq},"timestamp":{now_ms},{rest}"#)?;
                on_event.call::<_, Promise>((ctx.json_parse(json)?,))?.finish::<()>()?;
            }
            Ok(ctx.globals().get("seen")?)
        })
    })
}
