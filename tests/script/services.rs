use std::net::{TcpListener, TcpStream};

use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::protocol::CloseFrame;
use tokio_tungstenite::tungstenite::{self, Message, WebSocket};
use umbilical::Hub;

use crate::{PATIENCE, Rig, eventually, one_tap};

fn listen(lambda: Option<&str>) -> (TcpListener, Value) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("ws://{}/", listener.local_addr().unwrap());
    (listener, json!({"ws_connections": [{"id": "peer", "url": url, "lambda": lambda}]}))
}

fn accept(listener: &TcpListener) -> WebSocket<TcpStream> {
    let (stream, _) = listener.accept().unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    tungstenite::accept(stream).unwrap()
}

#[test]
fn timers_fire_and_follow_a_reconfigure() {
    let timers = |ids: [&str; 2]| json!({"timers": ids.map(|id| json!({"id": id, "every_ms": 5}))});
    let rig = Rig::new(Hub::builder(), timers(["kept", "old"]), &[]);
    let runs = |id: &str| -> Vec<_> {
        let fired = rig.of_type("timer.fired").into_iter().map(|event| event["payload"].clone());
        fired
            .filter(|it| it["timer_id"] == id)
            .map(|it| it["run_count"].as_u64().unwrap())
            .collect()
    };
    eventually(|| runs("old").len() >= 2);
    rig.reconfigure(timers(["kept", "new"])).unwrap();
    eventually(|| !runs("new").is_empty());
    let old = runs("old");
    eventually(|| runs("new").len() >= 5);
    assert_eq!(runs("old"), old);
    assert!(runs("kept").into_iter().zip(1..).all(|(run, place)| run == place));
    assert_eq!(rig.of_type("timer.fired")[0]["source"], "system:timer");
}

#[test]
fn a_socket_sends_while_it_is_open_and_opens_again() {
    let (listener, settings) = listen(None);
    let rig = Rig::caller(Hub::builder(), settings);
    let send = |id| rig.call("ws_send", json!({"connection_id": id, "data": "hé"}));
    assert_eq!(send("other")["code"], "NOT_FOUND");
    for round in 1..=2 {
        assert_eq!(send("peer")["code"], "NOT_CONNECTED");
        let mut peer = accept(&listener);
        eventually(|| rig.of_type("ws.opened").len() == round);
        assert_eq!(send("peer"), "Sent.");
        assert_eq!(peer.read().unwrap(), Message::text("hé"));
        if round == 1 {
            peer.close(Some(CloseFrame { code: 4000.into(), reason: "bye".into() })).unwrap();
        } else {
            drop(peer);
        }
        eventually(|| rig.of_type("ws.closed").len() == round);
    }
    assert_eq!(rig.field("ws.closed", "code"), [4000, 1006]);
    assert_eq!(rig.field("ws.closed", "reason")[0], "bye");
}

#[test]
fn messages_go_to_the_lambda_in_order() {
    let (listener, settings) = listen(Some("t.ts:onMessage"));
    let source = "export function on() {}
        let count = 0
        export async function onMessage({connection_id, data}: WsMessage) {
          if (data === 'bad') throw new Error('bad')
          await adf.ws_send({connection_id, data: `${++count} ${data}`})
        }";
    let rig = Rig::script(settings, source);
    let mut peer = accept(&listener);
    for message in [Message::text("a"), Message::text("bad"), Message::binary(vec![1, 2])] {
        peer.send(message).unwrap();
    }
    assert_eq!([(); 2].map(|()| peer.read().unwrap().to_string()), ["1 a", "2 1,2"]);
    let failed = rig.of_type("lambda.failed").remove(0);
    let about =
        json!([failed["source"], failed["payload"]["kind"], failed["payload"]["connection_id"]]);
    assert_eq!(about, json!(["lambda:t.ts:onMessage", "ws", "peer"]));
    rig.reconfigure(one_tap(json!({}))).unwrap();
    assert!(peer.read().unwrap().is_close());
}

#[test]
fn a_tap_can_still_send_when_its_agent_unloads() {
    let (listener, mut config) = listen(None);
    config["umbilical_taps"] = json!([crate::tap("t", "t.ts:on", "agent.unloaded")]);
    let source = "export const on = () => adf.ws_send({connection_id: 'peer', data: 'last'})";
    let rig = Rig::new(Hub::builder(), config, &[("t.ts", source)]);
    let mut peer = accept(&listener);
    eventually(|| !rig.of_type("ws.opened").is_empty());
    rig.hub.unload("a").unwrap();
    assert_eq!(peer.read().unwrap(), Message::text("last"));
    assert!(peer.read().unwrap().is_close());
}
