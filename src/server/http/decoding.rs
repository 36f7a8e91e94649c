//! Decodes an audio file for the console, so that the page reads exactly what the command line does.

use std::collections::HashMap;
use std::io::Cursor;
use std::path::PathBuf;
use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::extract::RawQuery;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use tokio::sync::Semaphore;

use super::errors::error_response;
use crate::audio::{AudioError, AudioFile, SAMPLE_RATE};
use crate::server::compute::compute_heavy;
use crate::server::error::{ServerError, invalid};
use crate::server::messages::convert;

pub const PATH: &str = "/console/audio";
const LARGEST_FILE_BYTES: usize = 256 << 20;
const MOST_MINUTES: usize = 30;
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(120);

/// Files are taken one at a time, since each is in memory whole.
static TURN: Semaphore = Semaphore::const_new(1);

/// The query has the file's `name`, and may have the caller's `channel`. The response is 32-bit floats at the telephone
/// rate, or the number of channels where one must be chosen.
pub async fn decode(RawQuery(query): RawQuery, file: Body) -> Response {
    match samples(&query.unwrap_or_default(), file).await {
        Ok(samples) => samples.into_iter().flat_map(f32::to_le_bytes).collect::<Vec<u8>>().into_response(),
        Err(ServerError::Audio(AudioError::NoChannelChosen(channels))) => {
            (StatusCode::MULTIPLE_CHOICES, Json(serde_json::json!({"channels": channels}))).into_response()
        }
        Err(error) => error_response(&error.into()),
    }
}

async fn samples(query: &str, file: Body) -> Result<Vec<f32>, ServerError> {
    let mut query: HashMap<String, String> = url::form_urlencoded::parse(query.as_bytes()).into_owned().collect();
    let [name, channel] = ["name", "channel"].map(|key| query.remove(key).unwrap_or_default());
    let (name, channel) = (PathBuf::from(name), convert::optional("channel", &channel)?);
    let turn = TURN.acquire().await;
    let file = tokio::time::timeout(UPLOAD_TIMEOUT, axum::body::to_bytes(file, LARGEST_FILE_BYTES)).await;
    let too_large = |_| invalid("file")(format!("it was cut short, or has over {} MiB", LARGEST_FILE_BYTES >> 20));
    let file = file.map_err(|_| ServerError::Idle(UPLOAD_TIMEOUT))?.map_err(too_large)?;
    let decode = move || {
        let (_turn, most) = (turn, MOST_MINUTES * 60 * SAMPLE_RATE as usize);
        let samples = AudioFile::with_name(Cursor::new(file), &name, channel)?.into_samples(most + 1)?;
        let too_long = || AudioError::OverLimit(format!("the console takes up to {MOST_MINUTES} minutes of audio"));
        (samples.len() <= most).then_some(samples).ok_or_else(too_long)
    };
    Ok(compute_heavy(decode).await??)
}
