use umbilical::taxonomy::{is_known, lookup, nearest, types};

#[test]
fn the_registry_has_exactly_the_specified_types_with_all_their_fields() {
    let specified: Vec<_> = include_str!("adf-0.7.4.txt").lines().skip(1).collect();
    assert_eq!(types().count(), specified.len());
    for line in specified {
        let mut words = line.split(' ');
        let info = lookup(words.next().unwrap()).expect(line);
        assert_eq!(info.stability.to_string(), words.next().unwrap(), "{line}");
        for word in words {
            let field = info.fields.iter().find(|field| field.name == word.trim_end_matches('?'));
            assert!(field.expect(line).optional || !word.ends_with('?'), "{line}: {word}");
        }
    }
}

#[test]
fn custom_types_are_known_without_being_listed() {
    assert!(is_known("custom.a.b") && is_known("ws.reconnecting"));
    assert!(lookup("custom.a.b").is_none());
    for unknown in ["custom", "custom.", "customer.a", "tool", "Tool.started", ""] {
        assert!(!is_known(unknown), "{unknown}");
    }
}

#[test]
fn a_near_miss_gets_a_suggestion_and_anything_else_none() {
    assert_eq!(nearest("db.wirte"), Some("db.write"));
    assert_eq!(nearest("TOOL_STARTED"), Some("tool.started"));
    assert_eq!(nearest("file.write"), Some("file.written"));
    assert_eq!(nearest("agent.state_change"), Some("agent.state.changed"));
    for far in ["", "x", "kubernetes.pod", &"tool.started".repeat(100_000)] {
        assert_eq!(nearest(far), None);
    }
}

#[test]
fn fields_have_typescript_types() {
    let field = |event, index: usize| lookup(event).unwrap().fields[index].to_string();
    assert_eq!(field("tool.failed", 0), "filePath: string | null");
    assert_eq!(field("tool.failed", 2), "id?: string");
    assert_eq!(field("tool.failed", 4), "isError: true");
    assert_eq!(field("chat.delivered", 2), "turn_ids: string[]");
    assert_eq!(field("turn.delta", 0), r#"kind: "text" | "thinking" | (string & {})"#);
    assert_eq!(
        field("mcp.log", 2),
        "entry: { timestamp: number; stream: string; message: string }"
    );
}
