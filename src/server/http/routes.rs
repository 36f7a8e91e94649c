//! What the HTTP address serves: probes, metrics, the console, and the API as JSON.

use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::{get, post};
use metrics_exporter_prometheus::PrometheusHandle;
use tonic::service::Routes;

use super::{console, decoding, gateway};
use crate::server::config::Limits;
use crate::server::readiness::Readiness;

pub fn routes(api: Routes, limits: Limits, metrics: PrometheusHandle, readiness: Arc<Readiness>) -> Router {
    let ready = async move || match readiness.problem() {
        Some(problem) => (StatusCode::SERVICE_UNAVAILABLE, format!("{problem}\n")),
        None => (StatusCode::OK, "ready\n".into()),
    };
    Router::new()
        .route("/metrics", get(async move || ([(CONTENT_TYPE, "text/plain; version=0.0.4")], metrics.render())))
        .route("/healthz", get("alive\n"))
        .route("/readyz", get(ready))
        .route(decoding::PATH, post(decoding::decode))
        .merge(console::routes())
        .merge(gateway::routes(api, limits))
}
