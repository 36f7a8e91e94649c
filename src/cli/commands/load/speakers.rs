//! The speakers that a load test enrols for itself, and erases afterwards.

use std::path::Path;

use anyhow::Context;
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use tonic::Code;

use crate::audio::{AudioFormat, Encoding, Resampler, SAMPLE_RATE, VOICES, audio_files, read_samples};
use crate::cli::archive::speaker_folders;
use crate::cli::client::connection::{Refused, Trainer, reply};
use crate::cli::output::progress::StageBar;
use crate::server::api;
use crate::server::api::enroll_request::Input;
use crate::training::Progress;

const ENROLMENT_SAMPLES: usize = 30 * SAMPLE_RATE as usize;
const CALL_SAMPLES: std::ops::Range<usize> = 10 * SAMPLE_RATE as usize..60 * SAMPLE_RATE as usize;
const AT_ONCE: usize = 4;

/// Mu-law at the telephone rate, and 16-bit PCM at any other.
pub fn format_at(rate: u32) -> anyhow::Result<AudioFormat> {
    Ok(AudioFormat::new(if rate == SAMPLE_RATE { Encoding::MuLaw } else { Encoding::Pcm16 }, rate, 1, None)?)
}

fn encoded(samples: &[f32], rate: u32) -> Bytes {
    let whole = |sample: &f32| (sample * 32768.0) as i16;
    if rate == SAMPLE_RATE {
        return samples.iter().map(whole).map(audio_codec_algorithms::encode_ulaw).collect();
    }
    let mut resampled = Vec::new();
    Resampler::new(SAMPLE_RATE, rate).push(samples, &mut resampled);
    resampled.iter().map(whole).flat_map(i16::to_le_bytes).collect()
}

#[derive(Clone)]
pub struct Speech {
    enrolment: Bytes,
    pub call: Bytes,
}

/// Reads up to `most` people's speech from a folder of speakers' folders, or else takes the built-in voices.
pub fn read_speech(corpus: Option<&Path>, most: usize, rate: u32) -> anyhow::Result<Vec<Speech>> {
    let speech =
        |first: &[f32], second: &[f32]| Speech { enrolment: encoded(first, SAMPLE_RATE), call: encoded(second, rate) };
    let Some(corpus) = corpus else {
        return Ok(VOICES.iter().map(|voice| voice.takes()).map(|[first, second]| speech(&first, &second)).collect());
    };
    let mut all = Vec::new();
    for folder in speaker_folders(corpus).with_context(|| corpus.display().to_string())? {
        let mut samples = Vec::new();
        for file in audio_files(&folder, None)? {
            samples.extend(read_samples(&file, ENROLMENT_SAMPLES + CALL_SAMPLES.end - samples.len())?);
        }
        if samples.len() >= ENROLMENT_SAMPLES + CALL_SAMPLES.start {
            all.push(speech(&samples[..ENROLMENT_SAMPLES], &samples[ENROLMENT_SAMPLES..]));
        }
        if all.len() == most {
            break;
        }
    }
    anyhow::ensure!(!all.is_empty(), "{} has no speaker's folder with 40 s of audio", corpus.display());
    Ok(all)
}

pub struct Speaker {
    pub id: String,
    pub speech: Speech,
}

/// Returns the indexes of those who were enrolled. Speech that the daemon refuses is skipped.
pub async fn enrol(trainer: &Trainer, speakers: &[Speaker]) -> anyhow::Result<Vec<usize>> {
    let (bar, format) = (StageBar::new(), format_at(SAMPLE_RATE)?.into());
    bar.begin("enrolling", speakers.len());
    let enrol = async |(place, Speaker { id, speech }): (usize, &Speaker)| {
        let start =
            api::EnrollStart { speaker_id: id.clone(), mode: api::EnrollMode::Synthetic.into(), ..Default::default() };
        let audio = Input::Audio(speech.enrolment.clone());
        let inputs = [Input::Start(start), Input::Recording(format), audio, Input::Commit(api::Commit::default())];
        let enrolled =
            trainer.clone().enroll(stream::iter(inputs.map(|input| api::EnrollRequest { input: Some(input) }))).await;
        bar.advance();
        match enrolled {
            Err(refusal) if refusal.code() == Code::InvalidArgument => Ok(None),
            enrolled => reply(enrolled).map(|_| Some(place)),
        }
    };
    let enrolled: Vec<_> = stream::iter(speakers.iter().enumerate()).map(enrol).buffered(AT_ONCE).try_collect().await?;
    Ok(enrolled.into_iter().flatten().collect())
}

pub async fn erase(trainer: &Trainer, speakers: &[Speaker]) -> anyhow::Result<()> {
    for Speaker { id, .. } in speakers {
        match trainer.clone().delete_speaker(api::DeleteSpeakerRequest { speaker_id: id.clone() }).await {
            Err(refusal) if refusal.code() != Code::NotFound => {
                return Err(Refused(refusal))
                    .with_context(|| format!("{id} and the speakers after it are still enrolled"));
            }
            _ => {}
        }
    }
    Ok(())
}
