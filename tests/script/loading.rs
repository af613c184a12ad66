use serde_json::json;
use umbilical::Hub;
use umbilical::config::AgentConfig;

use crate::{Rig, eventually, folder, one_tap, tap, write};

fn fault(lambda: &str, files: &[(&str, &str)]) -> String {
    let folder = folder(&json!({"umbilical_taps": [tap("t", lambda, "custom.in")]}), files);
    Hub::new().check(&AgentConfig::from_folder(folder.path()).unwrap()).unwrap_err().to_string()
}

#[test]
fn a_check_names_each_fault() {
    let fine = "export function on() {}";
    let deep = format!("export const on = {}", "[".repeat(20_000));
    for (lambda, source, expected) in [
        ("lib/x.ts:on", fine, "there is no script lib/x.ts"),
        ("t.ts", fine, "must name a file and its function"),
        ("t.ts:off", fine, "Could not find export 'off' in module 't.ts'"),
        ("t.ts:on", "export type on = 1", "export 'on'"),
        ("t.ts:on", "type A = 1\n\nlet x: = 2", "t.ts:3:8: "),
        ("t.ts:on", "let a\nlet a", "t.ts:2:5: "),
        ("t.ts:on", &deep, "t.ts:1:"),
        ("t.ts:on", "import './no'; export const on = 1", "t.ts imports \"./no\": there is no"),
        ("t.ts:on", "import {no} from './u'; export const on = no", "export 'no' in module 'u.js'"),
        ("t.ts:on", "import fs from 'node:fs'; export const on = fs", "only files of the agent's"),
        ("t.ts:on", "import '../t.ts'; export const on = 1", "outside the agent's folder"),
        ("t.ts:on", "import './agent.json'; export const on = 1", "there is no script agent.json"),
        ("../t.ts:on", fine, "outside the agent's folder"),
        ("/t.ts:on", fine, "outside the agent's folder"),
    ] {
        let fault = fault(lambda, &[("t.ts", source), ("u.js", "")]);
        assert!(fault.contains("agent.json:1:") && fault.contains(expected), "{fault}");
    }
}

#[test]
fn a_check_runs_nothing() {
    let folder = folder(&one_tap(json!({})), &[("t.ts", "for (;;); export function on() {}")]);
    Hub::new().check(&AgentConfig::from_folder(folder.path()).unwrap()).unwrap();
}

#[cfg(unix)]
#[test]
fn a_link_does_not_lead_out_of_the_folder() {
    let outside = folder(&json!({}), &[("t.ts", "export function on() {}")]);
    let inside = folder(&one_tap(json!({})), &[]);
    std::os::unix::fs::symlink(outside.path().join("t.ts"), inside.path().join("t.ts")).unwrap();
    let fault = Hub::new().check(&AgentConfig::from_folder(inside.path()).unwrap()).unwrap_err();
    assert!(fault.to_string().contains("outside the agent's folder"), "{fault}");
}

#[test]
fn modules_import_each_other_as_typescript_has_it() {
    let main = "\u{feff}import type { Gone } from '../types'\r
        import { AlsoGone } from './nowhere'\r
        import { next } from './lib/count.js'\r
        import { twice } from './lib'\r
        class Box<T> { constructor(public value: T) {} }\r
        export const on = async (_: Gone | AlsoGone) => adf.emit_event({ event_type: 'custom.out',\r
          payload: { v: [new Box(next()).value, twice(), (await import('./lib/count')).next()] } })";
    let files = [
        ("t.ts", main),
        ("lib/count.ts", "let n = 0; export const next = (): number => ++n"),
        (
            "lib/index.js",
            "import { next } from '../lib/count.ts'; export const twice = () => next() * 2",
        ),
    ];
    let rig = Rig::new(Hub::builder(), one_tap(json!({})), &files);
    rig.send(json!({}));
    assert_eq!(rig.outputs(), [json!([1, 4, 3])]);
}

#[test]
fn the_module_is_evaluated_once_at_load() {
    let rig = Rig::script(json!({}), "await out('loaded'); export const on = () => out('called')");
    eventually(|| rig.outputs() == ["loaded"]);
    rig.reconfigure(one_tap(json!({"name": "renamed"}))).unwrap();
    rig.send(json!({}));
    assert_eq!(rig.outputs(), ["loaded", "called"]);
    assert_eq!(rig.events()[0]["event_type"], "agent.loaded");
}

#[test]
fn a_module_that_cannot_be_evaluated_fails_each_call() {
    for (source, expected) in [
        (
            "throw new Error('no'); export function on() {}",
            "Error: no\n    at <anonymous> (t.ts:1:",
        ),
        ("export const on = 1", "on in t.ts is not a function"),
    ] {
        let rig = Rig::script(json!({}), source);
        (0..3).for_each(|_| rig.send(json!({})));
        let errors = rig.errors();
        assert!(
            errors.len() >= 3 && errors.iter().all(|it| it.starts_with(expected)),
            "{errors:?}"
        );
        assert_eq!(rig.counters("t").failed, 3);
    }
}

#[test]
fn a_reconfigure_takes_up_an_edited_import() {
    let main = "import {v} from './v'
        export const on = () => adf.emit_event({event_type: 'custom.out', payload: {v}})";
    let files = [("t.ts", main), ("v.ts", "export const v = 1")];
    let rig = Rig::new(Hub::builder(), one_tap(json!({})), &files);
    write(&rig.folder.path().join("v.ts"), "export const v = 2");
    rig.send(json!({}));
    assert_eq!(rig.outputs(), [1]);
    rig.reconfigure(one_tap(json!({}))).unwrap();
    rig.send(json!({}));
    assert_eq!(rig.outputs(), [1, 2]);
}

#[test]
fn a_faulty_reconfigure_changes_nothing() {
    let rig = Rig::script(json!({}), "export const on = () => out(1)");
    write(&rig.folder.path().join("u.ts"), "export const on = (");
    let peer = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("ws://{}", peer.local_addr().unwrap());
    let socket = json!({"id": "peer", "url": url, "lambda": "u.ts:on"});
    let fault = rig.reconfigure(json!({"ws_connections": [socket]})).unwrap_err().to_string();
    assert!(fault.contains("connection \"peer\": u.ts:1:"), "{fault}");
    rig.send(json!({}));
    assert_eq!(rig.outputs(), [1]);
}

#[test]
fn the_sandbox_has_no_way_out_but_adf() {
    let rig = Rig::script(
        json!({}),
        "export async function on() {
          const names = ['process', 'require', 'fetch', 'std', 'os', 'Deno', 'print', 'host']
          const modules = ['qjs:std', 'os', 'umbilical:prelude.ts', '../x.js', '/x.js']
          const imports = await Promise.allSettled(modules.map((name) => import(name)))
          await out([names.filter((name) => name in globalThis), imports.filter((it) => it.value)])
          await out([atob(btoa('a')), typeof performance.now(), typeof queueMicrotask])
        }",
    );
    rig.send(json!({}));
    assert_eq!(rig.outputs(), [json!([[], []]), json!(["a", "number", "function"])]);
}
