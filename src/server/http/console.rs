//! The console's files. They hold no data: the page calls the API with the user's key.

use axum::Router;
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::routing::get;

const POLICY: &str =
    "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'";
const SCRIPT: &str = "text/javascript; charset=utf-8";

const FILES: &[(&str, &str, &str)] = &[
    ("/", "text/html; charset=utf-8", include_str!("../../../assets/console/index.html")),
    ("/console.css", "text/css; charset=utf-8", include_str!("../../../assets/console/console.css")),
    ("/icon.svg", "image/svg+xml", include_str!("../../../assets/console/icon.svg")),
    ("/api.js", SCRIPT, include_str!("../../../assets/console/api.js")),
    ("/bundle.js", SCRIPT, include_str!("../../../assets/console/bundle.js")),
    ("/call-form.js", SCRIPT, include_str!("../../../assets/console/call-form.js")),
    ("/capture.js", SCRIPT, include_str!("../../../assets/console/capture.js")),
    ("/chart.js", SCRIPT, include_str!("../../../assets/console/chart.js")),
    ("/console.js", SCRIPT, include_str!("../../../assets/console/console.js")),
    ("/calls.js", SCRIPT, include_str!("../../../assets/console/calls.js")),
    ("/desk.js", SCRIPT, include_str!("../../../assets/console/desk.js")),
    ("/history.js", SCRIPT, include_str!("../../../assets/console/history.js")),
    ("/pager.js", SCRIPT, include_str!("../../../assets/console/pager.js")),
    ("/rows.js", SCRIPT, include_str!("../../../assets/console/rows.js")),
    ("/watchlist.js", SCRIPT, include_str!("../../../assets/console/watchlist.js")),
    ("/dom.js", SCRIPT, include_str!("../../../assets/console/dom.js")),
    ("/enrol.js", SCRIPT, include_str!("../../../assets/console/enrol.js")),
    ("/evidence.js", SCRIPT, include_str!("../../../assets/console/evidence.js")),
    ("/microphone.js", SCRIPT, include_str!("../../../assets/console/microphone.js")),
    ("/panel.js", SCRIPT, include_str!("../../../assets/console/panel.js")),
    ("/recording.js", SCRIPT, include_str!("../../../assets/console/recording.js")),
    ("/roles.js", SCRIPT, include_str!("../../../assets/console/roles.js")),
    ("/source-picker.js", SCRIPT, include_str!("../../../assets/console/source-picker.js")),
    ("/speakers.js", SCRIPT, include_str!("../../../assets/console/speakers.js")),
    ("/verify.js", SCRIPT, include_str!("../../../assets/console/verify.js")),
    ("/words.js", SCRIPT, include_str!("../../../assets/console/words.js")),
];

pub fn has(path: &str) -> bool {
    FILES.iter().any(|file| file.0 == path)
}

pub fn routes() -> Router {
    FILES.iter().fold(Router::new(), |routes, &(path, kind, text)| {
        let headers = [
            (CONTENT_TYPE, kind),
            (CONTENT_SECURITY_POLICY, POLICY),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (CACHE_CONTROL, "no-cache"),
        ];
        routes.route(path, get((headers, text)))
    })
}
