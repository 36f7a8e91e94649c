//! Gives all that is held about one person, as files that they can open.

use prost_types::Timestamp;
use serde_json::json;

use super::downloads::{Download, chunks, download};
use super::state::{Reply, TrainerService};
use crate::audio::wav_file;
use crate::server::api;
use crate::server::compute::compute;
use crate::server::error::invalid;
use crate::server::messages::{convert, json};
use crate::store::SpeakerExport;

struct File {
    name: String,
    bytes: Vec<u8>,
}

impl TrainerService {
    pub(super) async fn export_speaker(
        &self,
        request: api::ExportSpeakerRequest,
    ) -> Reply<Download<api::ExportSpeakerResponse>> {
        let speaker = request.speaker_id.parse().map_err(invalid("speaker_id"))?;
        let export = self.store.export_speaker(&speaker).await?;
        let files = compute(move || files(speaker.as_str(), export)).await??;
        Ok(download(files.into_iter().flat_map(|File { name, bytes }| {
            chunks(bytes).map(move |chunk| api::ExportSpeakerResponse { file_name: name.clone(), chunk })
        })))
    }
}

fn files(speaker: &str, export: SpeakerExport) -> Reply<Vec<File>> {
    let (mut files, mut recordings) = (Vec::new(), Vec::new());
    let kept = export.speech.iter().map(|speech| (None, speech.samples()));
    for (number, (call, samples)) in
        (1..).zip(kept.chain(export.held_speech.into_iter().map(|(call, samples)| (Some(call), samples))))
    {
        let name = format!("speech-{number}.wav");
        recordings.push(json!({"file_name": name, "held_from_call_id": call.as_ref().map(|call| call.as_str())}));
        files.push(File { name, bytes: wav_file(&samples) });
    }
    let attempts = export
        .attempts
        .iter()
        .map(|attempt| json!({"attempt_time": Timestamp::from(attempt.at).to_string(), "counts": !attempt.is_excused}));
    let summary = json!({
        "speaker_id": speaker,
        "speaker": export.record.map(|record| json::of(&api::Speaker::from(record))).transpose()?,
        "last_erasure": export.last_erasure.map(|erasure| json::of(&api::Erasure::from(erasure))).transpose()?,
        "attempts_since_last_accept": attempts.collect::<Vec<_>>(),
        "recordings": recordings,
        "voiceprint_bundle_versions": export.voiceprint_bundles,
        "fingerprinted_seconds": convert::seconds(export.fingerprinted),
        "in_cohort_pool": export.is_in_cohort_pool,
    });
    let events = export.events.into_iter().map(|event| Ok(format!("{}\n", json::of(&api::AuditEvent::from(event))?)));
    files.push(File { name: "audit.jsonl".into(), bytes: events.collect::<Reply<String>>()?.into() });
    files.push(File { name: "speaker.json".into(), bytes: format!("{summary:#}\n").into() });
    Ok(files)
}
