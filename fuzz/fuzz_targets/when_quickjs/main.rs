//! A generated expression is refused, or has the value that QuickJS gives it on a generated event.
#![no_main]

mod generate;

use generate::Case;
use rquickjs::{Context, Function, Runtime};
use umbilical::filter::{Throw, When, WhenSet};
use umbilical::{Envelope, Payload};

/// Tells values apart, in the part of JavaScript that both sides have.
const DESCRIBE: &str =
    "v => typeof v + JSON.stringify([v]) + (typeof v === 'number' ? [v, 1 / v] : '')";

thread_local! {
    static QUICKJS: Context = {
        let context = Context::full(&Runtime::new().unwrap()).unwrap();
        context.with(|js| js.eval::<(), _>(include_str!("oracle.js")).unwrap());
        context
    };
}

fn ask_quickjs(source: &str, event: &Envelope) -> Vec<String> {
    QUICKJS.with(|context| {
        context.with(|js| {
            let answer: Function = js.globals().get("answer").unwrap();
            answer.call((source, DESCRIBE, event.to_string())).unwrap()
        })
    })
}

/// The budget, and run-time reflection, which is documented to throw.
fn is_stated_limit(throw: &Throw) -> bool {
    let message = throw.to_string();
    message.starts_with("RangeError") || message.contains("a filter cannot")
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Case { source, payload } = Case::new(bytes);
    let Ok(when) = When::compile(&source) else { return };
    let mut outline = umbilical::Outline::default();
    let payload = Payload::outlined(&payload, &mut outline).unwrap();
    let event = Envelope { seq: 2, turn_id: Some("a"), ..Envelope::new("a.b", payload) };
    let ours = when.test(&event);
    if ours.as_ref().is_err_and(is_stated_limit) {
        return;
    }
    let theirs = ask_quickjs(&source, &event);
    let context = format!("\nwhen: {source}\npayload: {payload}\nQuickJS: {theirs:?}");
    let verdict = ours.as_ref().map_or("throws".to_owned(), bool::to_string);
    assert_eq!(verdict, theirs[0], "{ours:?}{context}");

    if let Some(literal) = theirs.get(1)
        && let Ok(same) = When::compile(&format!("[{source}].map({DESCRIBE})[0] === {literal}"))
    {
        let is_same = same.test(&event);
        assert!(is_same.clone().unwrap_or_else(|it| is_stated_limit(&it)), "{is_same:?}{context}");
    }

    let mut together = [Ok(false), Ok(false)];
    WhenSet::new([&when, &when]).evaluate(&event, |index, outcome| {
        together[index] = outcome.map(|()| true).map_err(Clone::clone);
    });
    assert_eq!(together, [ours.clone(), ours], "{context}");
});
