/// Each item's number and type, with `!` for one that was refused.
fn items(body: &str) -> String {
    let describe = |line: umbilical::lines::Line| {
        let name = line.event.as_ref().map_or("!", |event| event.envelope().event_type);
        format!("{}{name}", line.number)
    };
    umbilical::lines::body(body.replace('\'', "\"").as_bytes())
        .map(describe)
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn a_body_is_lines_an_object_or_an_array() {
    assert_eq!(items("{'event_type':'a'}\r\nnope\n\n{'event_type':'b'}"), "1a 2! 4b");
    assert_eq!(items("\u{feff}{\n  'event_type': 'a',\n  'payload': {\n  }\n}\n"), "1a");
    assert_eq!(
        items(" [{'event_type':'a'},\n 7, {'cursor':1,'event':{'event_type':'b'}}]"),
        "1a 2! 3b"
    );
    assert_eq!(items("{'event_type':'a'}\r\r{'event_type':'b'}\rnope\r"), "1a 3b 4!");
    assert_eq!(items("[]"), "");
    assert_eq!(items("\n"), "");
}

#[test]
fn a_bad_first_line_does_not_take_the_others_with_it() {
    for first in ["[1]", "[", "{", "{'event_type':'x','payload':{"] {
        assert_eq!(items(&format!("{first}\n{{'event_type':'a'}}\n")), "1! 2a");
    }
}

#[test]
fn no_piece_of_a_broken_document_is_an_event() {
    assert_eq!(
        items("{\n'event_type': 'a',\n'payload':\n{'event_type':'inner'}\n,'x': NaN\n}"),
        "5!"
    );
    assert_eq!(items("[\n{'event_type':NaN},\n{'event_type':'b'}\n]"), "2!");
}
