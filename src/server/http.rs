//! `/metrics`, `/healthz` and `/readyz`.

use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use metrics_exporter_prometheus::PrometheusHandle;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::store::Store;

pub async fn serve(listener: TcpListener, metrics: PrometheusHandle, store: Arc<Store>, draining: CancellationToken) {
    let ready = async move || match store.pool_version().await {
        _ if draining.is_cancelled() => (StatusCode::SERVICE_UNAVAILABLE, "shutting down\n"),
        Err(_) => (StatusCode::SERVICE_UNAVAILABLE, "the store does not answer\n"),
        Ok(_) => (StatusCode::OK, "ready\n"),
    };
    let routes = Router::new()
        .route("/metrics", get(async move || ([(CONTENT_TYPE, "text/plain; version=0.0.4")], metrics.render())))
        .route("/healthz", get("alive\n"))
        .route("/readyz", get(ready));
    if let Err(error) = axum::serve(listener, routes).await {
        tracing::error!(%error, "the HTTP server stopped");
    }
}
