//! The live page's files. They hold no data, so they need no token.

use axum::Router;
use axum::http::header;
use axum::routing::{MethodRouter, get};

/// Only our own files load, and no string can become markup or script.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

macro_rules! files {
    ($($media_type:literal: $($name:literal),+;)+) => {
        [$($((concat!("/page/", $name), $media_type, include_str!($name))),+),+]
    };
}

/// The page is at `/page`. Its links are relative, so that it works wherever it is mounted.
pub(super) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let files = files! {
        "text/css; charset=utf-8": "style.css";
        "image/svg+xml": "icon.svg";
        "text/javascript; charset=utf-8": "api.js", "dom.js", "events.js", "format.js", "main.js",
            "overview.js", "payload.js", "plot.js", "stream.js", "taps.js", "turn.js";
    };
    let add =
        |router: Router<S>, (path, media_type, text)| router.route(path, file(media_type, text));
    files.into_iter().fold(Router::new(), add).route("/page", index())
}

pub(super) fn index<S: Clone + Send + Sync + 'static>() -> MethodRouter<S> {
    file("text/html; charset=utf-8", include_str!("index.html"))
}

fn file<S: Clone + Send + Sync + 'static>(
    media_type: &'static str,
    text: &'static str,
) -> MethodRouter<S> {
    let headers = [
        (header::CONTENT_TYPE, media_type),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-cache"),
    ];
    get(async move || (headers, text))
}
