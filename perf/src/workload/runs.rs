//! A coding agent's turns, with the types, order and sizes of recorded ones.

use fastrand::Rng;

use super::Event;
use super::text::{self, pick};

const FILE: &str = r#""filePath":"agents/coder.adf""#;
const TOOLS: &str = "edit edit edit edit python python python open open submit find_file ls \
    create rm grep pip";

pub fn generate(rng: Rng, count: usize) -> Vec<Event<'static>> {
    let mut run = Run { rng, events: Vec::new(), turn_id: "", source: "", ascii_only: false };
    for number in 1.. {
        if run.events.len() >= count {
            break;
        }
        run.turn(number);
    }
    run.events.truncate(count);
    run.events
}

struct Run {
    rng: Rng,
    events: Vec<Event<'static>>,
    turn_id: &'static str,
    source: &'static str,
    /// Whether this turn's text is escaped as Python's `json` does it.
    ascii_only: bool,
}

impl Run {
    fn turn(&mut self, number: usize) {
        self.turn_id = format!("turn_{number:03}").leak();
        self.source = format!("agent:{}", self.turn_id).leak();
        self.ascii_only = self.rng.u8(..3) == 0;
        let trigger = pick(&mut self.rng, "on_chat on_chat on_timer on_inbox");
        let payload =
            format!(r#"{{"trigger_type":"{trigger}","scope":"agent","target_lambda":null}}"#);
        self.push_from("system:trigger", None, "trigger.fired", payload);
        for step in 0..self.rng.usize(4..17) {
            self.think();
            let tool = pick(&mut self.rng, TOOLS);
            self.call(tool, &format!("call_{number:03}_{step:02}"));
            self.record(step, tool);
        }
        let bytes = self.rng.usize(300..800);
        let content = self.string(|rng| text::listing(rng, bytes));
        self.push("turn.completed", format!(r#"{{{FILE},"content":{content}}}"#));
        self.enter("idle");
    }

    fn think(&mut self) {
        self.enter("thinking");
        let deltas = self.rng.usize(1..=6);
        for left in (0..deltas).rev() {
            let bytes = if left == 0 { self.rng.usize(1..80) } else { self.rng.usize(72..=84) };
            let kind = if self.rng.u8(..8) == 0 { "reasoning" } else { "text" };
            let text = self.string(|rng| text::prose(rng, bytes));
            self.push("turn.delta", format!(r#"{{"kind":"{kind}","text":{text}}}"#));
        }
        let model = pick(&mut self.rng, "large-2 large-2 medium-3 small-1");
        let (read, written) = (self.rng.u32(900..30_000), self.rng.u32(20..400));
        let (took, cost) = (self.rng.u32(600..6_000), f64::from(read + 3 * written) / 1e5);
        let usage = format!(r#""input_tokens":{read},"output_tokens":{written}"#);
        let end = format!(r#""stop_reason":"tool_use","cost_usd":{cost},"call_source":"turn""#);
        let payload = format!(
            r#"{{"provider":"local","model":"{model}",{usage},"duration_ms":{took},{end}}}"#
        );
        self.push("llm.completed", payload);
    }

    fn call(&mut self, tool: &str, id: &str) {
        self.enter("tool_use");
        let head = format!(r#"{FILE},"name":"{tool}","id":"{id}""#);
        let command = self.string(|rng| text::command(rng, tool));
        self.push("tool.started", format!(r#"{{{head},"input":{{"command":{command}}}}}"#));
        let sizes = match self.rng.u8(..100) {
            0..30 => 0..12,
            30..72 => 60..640,
            72..82 => 640..3_600,
            _ => 3_600..8_400,
        };
        let failed = self.rng.u8(..11) == 0;
        let bytes = self.rng.usize(sizes) + if failed { 1_200 } else { 0 };
        let write = if failed { text::failure } else { text::listing };
        let content = self.string(|rng| write(rng, bytes));
        let payload = format!(r#"{{{head},"result":{{"content":{content}}},"isError":{failed}}}"#);
        self.push(if failed { "tool.failed" } else { "tool.completed" }, payload);
    }

    fn record(&mut self, step: usize, tool: &str) {
        let table = pick(&mut self.rng, "local_steps local_steps local_notes local_orders");
        let sql = format!("INSERT INTO {table} (turn, step, tool) VALUES (?, ?, ?)");
        let turn = self.turn_id;
        let payload =
            format!(r#"{{"sql":"{sql}","params":["{turn}",{step},"{tool}"],"changes":1}}"#);
        self.push_from("lambda:lib/journal.ts:record", Some(turn), "db.write", payload);
    }

    fn enter(&mut self, state: &str) {
        self.push("agent.state.changed", format!(r#"{{{FILE},"state":"{state}"}}"#));
    }

    /// Some text as a JSON string.
    fn string(&mut self, write: impl FnOnce(&mut Rng) -> String) -> String {
        let json = serde_json::Value::from(write(&mut self.rng)).to_string();
        if !self.ascii_only {
            return json;
        }
        json.encode_utf16().fold(String::new(), |mut ascii, unit| {
            match u8::try_from(unit) {
                Ok(byte) if byte.is_ascii() => ascii.push(byte.into()),
                _ => ascii += &format!("\\u{unit:04x}"),
            }
            ascii
        })
    }

    fn push(&mut self, event_type: &'static str, payload: String) {
        self.push_from(self.source, Some(self.turn_id), event_type, payload);
    }

    fn push_from(
        &mut self,
        source: &'static str,
        turn_id: Option<&'static str>,
        event_type: &'static str,
        payload: String,
    ) {
        self.events.push(Event { event_type, source, turn_id, payload: payload.leak() });
    }
}
