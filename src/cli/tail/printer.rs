//! Chooses events, and writes each as a line for people or for programs.

use std::borrow::Cow;
use std::env;
use std::io::Write;

use anstyle::{AnsiColor, Style};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use umbilical::Envelope;
use umbilical::filter::Filter;

use crate::cli::exit::Failure;
use crate::cli::terminal;

const SHOWN_PAYLOAD_BYTES: usize = 300;
const FLUSH_BYTES: usize = 64 << 10;

pub struct Printer {
    pub agent_id: Option<String>,
    pub filter: Filter,
    form: Form,
    lines: Vec<u8>,
    has_reported_throw: bool,
}

enum Form {
    Json,
    Readable { zone: TimeZone, has_colour: bool },
}

impl Printer {
    pub fn new(agent_id: Option<String>, filter: Filter, is_json: bool) -> Self {
        let allows_colour = env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        let has_colour = allows_colour && terminal::output_is_terminal();
        let form = if is_json {
            Form::Json
        } else {
            Form::Readable { zone: TimeZone::system(), has_colour }
        };
        Self { agent_id, filter, form, lines: Vec::new(), has_reported_throw: false }
    }

    /// The line may wait for [`flush`](Self::flush).
    pub fn show(&mut self, event: &Envelope) -> Result<(), Failure> {
        if !self.wants(event) {
            return Ok(());
        }
        match &self.form {
            Form::Json => event.write_json(&mut self.lines),
            Form::Readable { zone, has_colour } => {
                describe(event, zone, *has_colour, &mut self.lines)
            }
        }
        self.lines.push(b'\n');
        if self.lines.len() < FLUSH_BYTES { Ok(()) } else { self.flush() }
    }

    pub fn flush(&mut self) -> Result<(), Failure> {
        let printed = match self.form {
            Form::Json => terminal::print(&self.lines),
            Form::Readable { .. } => terminal::print_trusted(&self.lines),
        };
        self.lines.clear();
        printed
    }

    fn wants(&mut self, event: &Envelope) -> bool {
        if self.agent_id.is_some() && self.agent_id.as_deref() != event.agent_id {
            return false;
        }
        self.filter.test(event).unwrap_or_else(|throw| {
            if !std::mem::replace(&mut self.has_reported_throw, true) {
                let kind = event.event_type;
                tracing::warn!("--when threw on {kind}, and such events are left out: {throw}");
            }
            false
        })
    }
}

/// As in `14:03:07.120 shop #42 db.write {"changes":1}`.
fn describe(event: &Envelope, zone: &TimeZone, has_colour: bool, out: &mut Vec<u8>) {
    let mut put = |style: Style, text: &str| {
        let style = if has_colour { style } else { Style::new() };
        let _ = write!(out, "{style}{}{style:#} ", terminal::harmless(&terminal::one_line(text)));
    };
    let time = Timestamp::from_millisecond(event.timestamp as i64).map_or_else(
        |_| event.timestamp.to_string(),
        |time| format!("{:.3}", zone.to_datetime(time).time()),
    );
    put(Style::new().dimmed(), &time);
    match event.agent_id {
        Some(agent_id) => {
            put(AnsiColor::Magenta.on_default(), agent_id);
            put(Style::new().dimmed(), &format!("#{}", event.seq));
        }
        None => put(Style::new().dimmed(), "(daemon)"),
    }
    put(colour_of(event.event_type).on_default().bold(), event.event_type);
    put(Style::new(), &shortened(event.payload.as_str()));
    out.pop();
}

fn colour_of(event_type: &str) -> AnsiColor {
    match event_type.rsplit('.').next().unwrap_or_default() {
        "failed" | "error" | "dropped" => AnsiColor::Red,
        "requested" | "unloaded" => AnsiColor::Yellow,
        "completed" | "resolved" | "loaded" => AnsiColor::Green,
        _ => AnsiColor::Cyan,
    }
}

fn shortened(payload: &str) -> Cow<'_, str> {
    match &payload[..payload.floor_char_boundary(SHOWN_PAYLOAD_BYTES)] {
        start if start.len() < payload.len() => {
            format!("{start}… ({} bytes)", payload.len()).into()
        }
        whole => whole.into(),
    }
}
