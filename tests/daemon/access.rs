use reqwest::Method;
use serde_json::json;
use umbilical::Hub;
use umbilical::server::{Server, axum};

use crate::support::*;

const ROUTES: [(Method, &str); 10] = [
    (Method::GET, "/events"),
    (Method::GET, "/agents"),
    (Method::GET, "/agents/a"),
    (Method::PUT, "/agents/a"),
    (Method::DELETE, "/agents/a"),
    (Method::GET, "/agents/a/config"),
    (Method::GET, "/agents/a/logs"),
    (Method::GET, "/agents/a/umbilical/taps"),
    (Method::GET, "/agents/a/umbilical/events"),
    (Method::POST, "/agents/a/umbilical/events"),
];

#[tokio::test]
async fn all_but_health_needs_the_token() {
    let (api, _) = Api::new().await;
    assert_eq!(send(api.anonymous(Method::GET, "/health")).await, (200, json!({"ok": true})));
    for (method, path) in ROUTES.into_iter().chain([(Method::GET, "/nowhere")]) {
        let bare = || api.anonymous(method.clone(), path);
        let basic = bare().header("authorization", format!("Basic {TOKEN}"));
        for request in [bare(), bare().bearer_auth("test-toke"), bare().bearer_auth(""), basic] {
            let (status, answer) = send(request).await;
            assert_eq!((status, &answer["code"]), (401, &json!("unauthorized")), "{path}");
        }
    }
    let lower_case =
        api.anonymous(Method::GET, "/agents").header("authorization", "bearer test-token");
    assert_eq!(send(lower_case).await, (200, json!([])));
}

#[tokio::test]
async fn a_foreign_host_or_origin_is_refused() {
    let (api, _) = Api::serving(Server::builder(Hub::new()).allow_host("events.example")).await;
    let port = api.address.port();
    let cases = [
        ("host", format!("localhost:{port}"), 200),
        ("host", "[::1]:9000".into(), 200),
        ("host", "EVENTS.example".into(), 200),
        ("host", format!("other.example:{port}"), 403),
        ("host", "localhost.other.example".into(), 403),
        ("host", "192.0.2.1".into(), 403),
        ("origin", api.url(), 200),
        ("origin", format!("http://localhost:{port}"), 200),
        ("origin", "https://events.example".into(), 200),
        ("origin", "http://localhost:1".into(), 403),
        ("origin", format!("http://other.example:{port}"), 403),
        ("origin", "null".into(), 403),
    ];
    for (header, value, expected) in cases {
        for path in ["/agents", "/health"] {
            let (status, _) = send(api.request(Method::GET, path).header(header, &value)).await;
            assert_eq!(status, expected, "{header}: {value}");
        }
    }
}

#[tokio::test]
async fn every_failure_has_an_error_and_a_code() {
    let (api, _) = Api::new().await;
    api.load("a", "{}").await;
    let cases = [
        (Method::GET, "/nowhere", 404, "not_found"),
        (Method::PATCH, "/agents/a", 405, "method_not_allowed"),
        (Method::POST, "/health", 405, "method_not_allowed"),
        (Method::GET, "/agents/%ff/config", 400, "bad_request"),
        (Method::GET, "/agents/b/logs", 404, "unknown_agent"),
        (Method::DELETE, "/agents/b", 404, "unknown_agent"),
        (Method::POST, "/agents/b/umbilical/events", 404, "unknown_agent"),
        (Method::PUT, "/agents/a%0Ab", 400, "invalid_config"),
        (Method::GET, "/agents/a/umbilical/events?since_seq=1.5", 400, "bad_request"),
        (Method::GET, "/agents/a/umbilical/events?limit=ten", 400, "bad_request"),
        (Method::GET, "/events?since=x", 400, "bad_request"),
        (Method::GET, "/events?types=a*", 400, "bad_request"),
        (Method::GET, "/events?when=event.x%3D1", 400, "bad_request"),
    ];
    for (method, path, expected, code) in cases {
        let (status, answer) = send(api.request(method, path).body("{}")).await;
        assert_eq!((status, &answer["code"]), (expected, &json!(code)), "{path}: {answer}");
        assert!(answer["error"].is_string());
    }
}

#[tokio::test]
async fn a_host_can_mount_the_router_and_shut_down_with_a_stream_open() {
    let server = Server::builder(Hub::new()).build().unwrap();
    let agent = server.hub().agent("a").load().unwrap();
    let app = axum::Router::new()
        .merge(server.router())
        .nest("/umbilical", server.router())
        .fallback(async || "the host's");
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut api = Api::at(listener.local_addr().unwrap(), server.token());
    let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
    let stopped = async move {
        let _ = stopped.await;
        server.shutdown().await;
    };
    let host =
        tokio::spawn(axum::serve(listener, app).with_graceful_shutdown(stopped).into_future());

    assert_eq!(send(api.anonymous(Method::GET, "/other")).await, (200, json!("the host's")));
    api.prefix = "/umbilical";
    assert_eq!(send(api.anonymous(Method::GET, "/agents")).await.0, 401);
    let mut reader = api.events("").await;
    agent.publish("custom.from_rust", "{}").unwrap();
    assert_eq!(api.publish("a", numbered(0..1, 0)).await, 3);
    drop(stop);
    for name in ["agent.loaded", "custom.from_rust", "custom.n", "agent.unloaded"] {
        reader.expect(name).await;
    }
    assert!(reader.frame().await.is_none());
    soon(host).await.unwrap().unwrap();
}
