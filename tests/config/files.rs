use std::fs;

use super::*;

/// Loads a folder named `coder` that holds these files.
fn load(files: &[(&str, &[u8])]) -> Result<AgentConfig, ConfigError> {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("coder");
    fs::create_dir(&folder).unwrap();
    files.iter().for_each(|(name, bytes)| fs::write(folder.join(name), bytes).unwrap());
    AgentConfig::from_folder(folder)
}

const YAML: &str = "umbilical_taps:\n  - name: t # é\n    lambda: builtin:stdout\n    filter:\n      event_types: [db.write]\n";

#[test]
fn every_format_and_way_of_saving_gives_the_same_agent() {
    let json = with_tap(DB_WRITES);
    let jsonc = format!("// é\n{}\n", with_tap(&format!("/* é */ {DB_WRITES},")));
    for (name, text) in
        [("agent.json", &*json), ("agent.jsonc", &jsonc), ("agent.yaml", YAML), ("agent.yml", YAML)]
    {
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.as_bytes(), windows.as_bytes(), &utf16] {
            let config = load(&[(name, bytes)]).unwrap();
            assert_eq!(config.id, "coder");
            assert_eq!(config.taps, parse(&json).unwrap().taps);
        }
    }
}

#[test]
fn the_path_may_be_the_file_or_end_in_dots() {
    let root = tempfile::tempdir().unwrap();
    fs::create_dir_all(root.path().join("coder/lib")).unwrap();
    fs::write(root.path().join("coder/agent.json"), "{}").unwrap();
    for path in ["coder/agent.json", "coder/", "coder/.", "coder/lib/.."] {
        let config = AgentConfig::from_folder(root.path().join(path)).unwrap();
        assert_eq!(config.id, "coder");
        assert!(config.folder.unwrap().join("lib").is_dir());
    }
    fs::write(root.path().join("OTHER.YAML"), "id: other").unwrap();
    assert_eq!(AgentConfig::from_folder(root.path().join("OTHER.YAML")).unwrap().id, "other");
}

#[test]
fn a_folder_needs_exactly_one_readable_config() {
    assert_says(load(&[]).unwrap_err(), &["coder", "add agent.jsonc"]);
    let both = load(&[("agent.json", b"{}"), ("agent.yaml", b"{}")]);
    assert_says(both.unwrap_err(), &["agent.json and agent.yaml", "keep only one"]);
    assert_says(
        load(&[("agent.json", b"{\"name\": \"\xe9\"}")]).unwrap_err(),
        &["save it as UTF-8"],
    );
    assert_says(
        AgentConfig::from_folder("no/such/agent").unwrap_err(),
        &["no/such/agent: not found"],
    );
}

#[test]
fn a_file_over_the_limit_is_refused_as_such_wherever_the_limit_cuts_it() {
    for key in ["a", "ab"] {
        let text = format!(r#"{{"{key}": "{}"}}"#, "é".repeat(9 << 20));
        assert_says(load(&[("agent.json", text.as_bytes())]).unwrap_err(), &["at most 16 MiB"]);
    }
}

#[test]
fn yaml_faults_have_their_place() {
    for (text, parts) in [
        (format!("{YAML}    durable: 3\n"), &["agent.yaml:6:5: umbilical_taps[0].durable"][..]),
        (
            format!("{YAML}      when: !event.payload.ok\n"),
            &["agent.yaml:", "put the value in quotes"],
        ),
        (
            format!("{YAML}      when: !event.payload.ok || event.seq\n"),
            &["agent.yaml:6:", "quotes"],
        ),
        (format!("{YAML}      when: ! event.payload.ok\n"), &["agent.yaml:6:", "quotes"]),
        (format!("{YAML}---\nid: b\n"), &["agent.yaml:7:1", "second YAML document"]),
        (YAML.replace("db.write", "*"), &["agent.yaml:5:", "goes in quotes"]),
        ("a: 1\na: 2\n".into(), &["agent.yaml:2:1", "duplicated key"]),
    ] {
        assert_says(load(&[("agent.yaml", text.as_bytes())]).unwrap_err(), parts);
    }
}

#[test]
fn yaml_taps_can_share_settings() {
    let text = YAML.replace("- name", "- &first\n    name")
        + "  - name: u\n    <<: *first\n    durable: true\n";
    let config = load(&[("agent.yaml", text.as_bytes())]).unwrap();
    assert_eq!((config.taps[1].name.as_str(), config.taps[1].durable), ("u", true));
    assert_eq!(config.taps[1].event_types, config.taps[0].event_types);
}
