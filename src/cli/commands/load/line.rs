//! One continuous call of a load test, and what it measures.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use tokio::time::{Instant, sleep_until};
use tonic::Status;

use super::speakers::Speaker;
use crate::audio::AudioFormat;
use crate::cli::client::connection::Verifier;
use crate::cli::output::words::plain_name;
use crate::features::audio_needed_to_score;
use crate::server::api;
use crate::server::api::verify_request::Input;
use crate::server::api::verify_response::Event;

#[derive(Clone, Copy)]
pub struct Plan {
    pub format: AudioFormat,
    pub chunk: Duration,
    pub is_paced: bool,
}

#[derive(Default)]
pub struct Totals {
    /// How many calls ended for each reason, and in each error.
    pub reasons: BTreeMap<String, usize>,
    pub errors: BTreeMap<String, usize>,
    /// The audio of the calls that ran to their end, and how much of it was scored as speech.
    pub audio: Duration,
    pub speech: Duration,
    pub lags: Vec<Duration>,
}

impl Totals {
    pub fn add(mut self, other: Self) -> Self {
        for (mine, theirs) in [(&mut self.reasons, other.reasons), (&mut self.errors, other.errors)] {
            theirs.into_iter().for_each(|(name, count)| *mine.entry(name).or_default() += count);
        }
        self.lags.extend(other.lags);
        Self { audio: self.audio + other.audio, speech: self.speech + other.speech, ..self }
    }
}

pub struct PlannedCall<'a> {
    pub speaker: &'a Speaker,
    /// Where in the speaker's audio the call starts, as a share of its length. The audio then loops.
    pub phase: f64,
    pub began: Instant,
    pub length: Duration,
}

impl Plan {
    pub async fn call(
        self,
        verifier: &mut Verifier,
        PlannedCall { speaker, phase, began, length }: PlannedCall<'_>,
        totals: &mut Totals,
    ) -> Result<(), Status> {
        let samples = (f64::from(self.format.sample_rate()) * self.chunk.as_secs_f64()).round() as usize;
        let (audio, size) = (speaker.speech.call.clone(), samples * self.format.frame_bytes());
        let (chunks, in_a_round) = (length.div_duration_f64(self.chunk) as u32, audio.len() / size);
        let chunk = move |place: u32| {
            let start = ((phase * in_a_round as f64) as usize + place as usize) % in_a_round * size;
            let bytes = audio.slice(start..start + size);
            async move {
                if self.is_paced {
                    sleep_until(began + self.chunk * (place + 1)).await;
                }
                Input::Audio(bytes)
            }
        };
        let format = Some(self.format.into());
        let start = api::Start { speaker_id: speaker.id.clone(), format, continuous: true, ..Default::default() };
        let inputs = stream::iter([Input::Start(start)]).chain(stream::iter(0..chunks).then(chunk));
        let mut events =
            verifier.verify(inputs.map(|input| api::VerifyRequest { input: Some(input) })).await?.into_inner();
        let mut speech = 0.0;
        while let Some(response) = events.message().await? {
            match response.event {
                Some(Event::Score(score)) => {
                    // A send that was held up counts against the daemon, as it would for a caller.
                    let needed = audio_needed_to_score(Duration::from_secs_f64(score.audio_seconds));
                    let due = began + self.chunk * chunks.min(needed.div_duration_f64(self.chunk).ceil() as u32);
                    totals.lags.extend(self.is_paced.then(|| due.elapsed()));
                    speech = score.speech_seconds;
                }
                Some(Event::Decision(made)) => *totals.reasons.entry(plain_name(made.reason())).or_default() += 1,
                _ => {}
            }
        }
        totals.audio += self.chunk * chunks;
        totals.speech += Duration::from_secs_f64(speech);
        Ok(())
    }
}
