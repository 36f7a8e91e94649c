pub mod deployment;
pub mod genesys;
pub mod grpc;
pub mod lines;
pub mod onnx;
pub mod phones;
pub mod process;
pub mod siprec;
pub mod sounds;
pub mod web;

use std::path::PathBuf;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use voicegate::audio::AudioFormat;
use voicegate::bundle::{BundleFile, Voiceprint};
use voicegate::call::{Call, CallSettings, Decision, Event};
use voicegate::claim::OwnPool;
use voicegate::enrolment::{Enrolment, VoiceSearch, voiceprint};
use voicegate::features::KeptSpeech;
use voicegate::signals::Account;

pub static STARTER: LazyLock<Arc<BundleFile>> = LazyLock::new(|| Arc::new(BundleFile::starter()));
pub static ALLISON: LazyLock<Arc<Voiceprint>> = LazyLock::new(|| enrolled(sounds::voice("allison-1")));

pub fn project_path(path: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The starter bundle with half of its pool, which gives other scores.
pub fn other_bundle() -> BundleFile {
    with_pool_of(50, &STARTER)
}

/// Quick to load, and with other models than the starter's.
pub fn small_bundles() -> [BundleFile; 2] {
    let sample = BundleFile::read(&project_path("tests/stored/format-1.bundle")).unwrap();
    [24, 22].map(|members| with_pool_of(members, &sample))
}

fn with_pool_of(members: usize, bundle: &BundleFile) -> BundleFile {
    let mut bundle = (**bundle).clone();
    bundle.pool.truncate(members);
    BundleFile::decode(BundleFile::encode(&bundle).into()).unwrap()
}

/// Waits for something that the daemon does by itself. The bound only stops a broken test.
pub async fn eventually(mut condition: impl AsyncFnMut() -> bool) {
    let waiting = async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), waiting).await.unwrap();
}

pub fn enrolment(recordings: &[Vec<f32>]) -> Enrolment {
    Enrolment::new(recordings, VoiceSearch { bundle: &STARTER, agents: &Default::default() }, None)
}

pub fn speech_of(samples: Vec<f32>) -> Vec<KeptSpeech> {
    enrolment(&[samples]).speech
}

pub fn enrolled(samples: Vec<f32>) -> Arc<Voiceprint> {
    Arc::new(voiceprint(&STARTER.engine, &speech_of(samples)).unwrap())
}

pub fn claim(voiceprint: &Arc<Voiceprint>) -> Account {
    OwnPool::default().claim(&STARTER, None, voiceprint).into()
}

/// A call that claims a demo voice, which is the only one enrolled.
pub fn call_with(bundle: &Arc<BundleFile>, claimed: &str, settings: CallSettings) -> Call {
    let speech = speech_of(sounds::voice(claimed));
    let claim = OwnPool::default().claim(bundle, None, &Arc::new(voiceprint(&bundle.engine, &speech).unwrap()));
    let mut call = Call::new(Arc::clone(bundle), settings);
    call.handle_claim(Ok(claim.into()));
    call
}

/// The log-likelihood ratio after all of a demo voice's speech.
pub fn last_score(bundle: &Arc<BundleFile>, claimed: &str, caller: &str) -> f32 {
    let mut call = call_with(bundle, claimed, CallSettings { continuous: true, ..settings() });
    say(&mut call, &sounds::voice(caller));
    let Some(Event::Score(last)) = hang_up(call).pop() else { panic!("a score") };
    last.scores.log_likelihood_ratio
}

pub fn settings() -> CallSettings {
    CallSettings::new(AudioFormat::DECODED)
}

pub fn call_claiming(voiceprint: &Arc<Voiceprint>, settings: CallSettings) -> Call {
    let mut call = Call::new(Arc::clone(&STARTER), settings);
    call.handle_claim(Ok(claim(voiceprint)));
    call
}

pub fn say(call: &mut Call, samples: &[f32]) {
    call.handle_audio(bytemuck::cast_slice(samples)).unwrap();
}

pub fn hang_up(mut call: Call) -> Vec<Event> {
    call.handle_end();
    while let Some(request) = call.poll_request() {
        call.handle_result(request.run());
    }
    std::iter::from_fn(|| call.poll_event()).collect()
}

pub fn only_decision(events: &[Event]) -> Decision {
    let decisions: Vec<_> =
        events.iter().filter_map(|e| if let Event::Decision(made) = e { Some(*made) } else { None }).collect();
    assert_eq!(decisions.len(), 1, "{events:?}");
    decisions[0]
}

pub fn decide(voiceprint: &Arc<Voiceprint>, samples: &[f32]) -> Decision {
    let mut call = call_claiming(voiceprint, settings());
    say(&mut call, samples);
    only_decision(&hang_up(call))
}
