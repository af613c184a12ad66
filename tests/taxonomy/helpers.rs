use umbilical::EventError;
use umbilical::taxonomy::*;

use crate::written;

fn changed<'a>(old: &str, new: &str) -> Result<ConfigChanged<'a>, EventError> {
    ConfigChanged::between(&Json::new(old).unwrap(), &Json::new(new).unwrap(), "today")
}

#[test]
fn config_changed_names_keys_and_no_values() {
    let old = r#"{"same":1,"providers":[{"key":"old"}],"gone":null,"id":12345678901234567890123}"#;
    let new = r#"{"same":1,"providers":[{"key":"new"}],"added":0,"id":12345678901234567890124}"#;
    assert_eq!(
        written(&changed(old, new).unwrap()),
        r#"{"updated_at":"today","changed_keys":["added","gone","id","providers"]}"#
    );
}

#[test]
fn a_config_that_is_only_written_differently_has_not_changed() {
    let changed = changed(r#"{"a":0,"a":{"x":"é","y":[1]}}"#, r#"{"a": {"y":[ 1 ],"x":"\u00e9"}}"#);
    assert!(changed.unwrap().changed_keys().is_empty());
}

#[test]
fn a_config_must_be_an_object() {
    assert_eq!(changed("{}", "[]"), Err(EventError::NotAnObject));
}

#[test]
fn context_injected_has_the_size_and_not_the_text() {
    let injected = ContextInjected::new("note", "héllo").with_key("k").with_delivery("next_step");
    assert_eq!(
        written(&injected),
        r#"{"category":"note","key":"k","delivery":"next_step","bytes":6}"#
    );
}

#[test]
fn ask_resolved_has_the_shape_of_the_answer() {
    assert_eq!(
        written(&AskResolved::new("r", "")),
        r#"{"request_id":"r","has_response":false,"response_length":0}"#
    );
    let answer = "😀".repeat(201);
    let resolved = AskResolved::new("r", &answer);
    assert_eq!((resolved.has_response(), resolved.response_length()), (true, 402));
    assert_eq!(resolved.preview(), Some(&*"😀".repeat(200)));
}

#[test]
fn an_orphaned_approval_stands_alone_and_is_refused() {
    fn standalone<T: Standalone>(payload: &T) -> (&str, String) {
        (T::TYPE, written(payload))
    }
    let json = r#"{"request_id":"r","task_id":"r","approved":false,"orphaned":true}"#;
    assert_eq!(standalone(&HilOrphaned::new("r")), ("hil.resolved", json.into()));
}

#[test]
fn fields_that_depend_on_the_reason_must_fit_it() {
    fn refusal(payload: impl EventPayload) -> Option<String> {
        payload.write_json(&mut Vec::new()).err().map(|error| error.to_string())
    }
    let dropped = |reason: &str, trigger: Option<&'static str>, dropped| {
        let (reason, trigger_type) = (reason.into(), trigger.map(Into::into));
        refusal(TriggerDropped { reason, trigger_type, dropped, ..Default::default() })
    };
    assert_eq!(dropped("hibernate", None, Some(3)), None);
    assert_eq!(dropped("interval", Some("on_inbox"), None), None);
    assert_eq!(dropped("a_newer_reason", Some("on_inbox"), Some(3)), None);
    assert!(dropped("hibernate", Some("on_inbox"), Some(3)).unwrap().contains("no `trigger_type`"));
    assert!(dropped("superseded", None, None).unwrap().contains("takes `trigger_type`"));

    let recovered = |reason: &str, running, awaiting_approval| {
        refusal(LoopRecovered {
            reason: reason.into(),
            running,
            awaiting_approval,
            ..Default::default()
        })
    };
    assert_eq!(recovered("orphaned_tasks", Some(1), Some(0)), None);
    assert_eq!(recovered("stale_checkpoint", None, None), None);
    assert!(recovered("orphaned_tasks", Some(1), None).unwrap().contains("loop.recovered"));
    assert!(
        recovered("stale_checkpoint", Some(1), None).unwrap().contains("only `orphaned_tasks`")
    );
}

#[test]
fn a_binding_error_has_an_endpoint_or_a_direction() {
    let at = BindingError::at_endpoint("b1", BindingEndpoint::A, "reset");
    assert_eq!(written(&at), r#"{"binding_id":"b1","endpoint":"a","error":"reset"}"#);
    let copying = BindingError::in_copy("b1", BindingDirection::BToA, "reset");
    assert_eq!(written(&copying), r#"{"binding_id":"b1","direction":"b_to_a","error":"reset"}"#);
}
