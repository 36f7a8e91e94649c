//! Errors as HTTP responses with a JSON body.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use heck::ToShoutySnakeCase;
use tonic::{Code, Status};
use tonic_types::StatusExt;

pub fn error_json(status: &Status) -> serde_json::Value {
    let code = format!("{:?}", status.code()).to_shouty_snake_case();
    let reason = status.get_details_error_info().map(|info| info.reason);
    serde_json::json!({"error": {"code": code, "message": status.message(), "reason": reason}})
}

/// Uses the HTTP status that `google.rpc.Code` gives for each code.
pub fn error_response(status: &Status) -> Response {
    let code = match status.code() {
        Code::InvalidArgument | Code::FailedPrecondition | Code::OutOfRange => StatusCode::BAD_REQUEST,
        Code::Unauthenticated => StatusCode::UNAUTHORIZED,
        Code::PermissionDenied => StatusCode::FORBIDDEN,
        Code::NotFound => StatusCode::NOT_FOUND,
        Code::AlreadyExists | Code::Aborted => StatusCode::CONFLICT,
        Code::ResourceExhausted => StatusCode::TOO_MANY_REQUESTS,
        Code::Unimplemented => StatusCode::NOT_IMPLEMENTED,
        Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        Code::DeadlineExceeded => StatusCode::GATEWAY_TIMEOUT,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    };
    (code, Json(error_json(status))).into_response()
}
