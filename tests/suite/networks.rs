//! The neural engine, with a tiny network.

use std::sync::{Arc, LazyLock};

use tonic::Code;
use voicegate::bundle::BundleFile;
use voicegate::call::{Call, CallSettings, Event, RecordedCall};
use voicegate::claim::OwnPool;
use voicegate::decision::{Evidence, Policy};
use voicegate::enrolment::voiceprint;
use voicegate::server::api::{self, Reason};
use voicegate::server::{Config, Daemon};

use crate::support::deployment::Deployment;
use crate::support::grpc::{Client, audio, decision_in, start};
use crate::support::onnx::{network, tiny_network};
use crate::support::process::{run, voicegate};
use crate::support::sounds::{SECOND, voice, write_corpus};
use crate::support::{STARTER, call_with, eventually, say, settings, speech_of};

/// Its GMM is small, so that it is quick to train.
static NEURAL: LazyLock<Arc<BundleFile>> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let (corpus, file) = (folder.path().join("corpus"), folder.path().join("bundle"));
    write_corpus(&corpus, 6, 5);
    run(voicegate()
        .args(["train", "--recipe", "paper-map", "--mixtures", "8", "--out"])
        .args([&file, &corpus])
        .arg("--embedder")
        .arg(tiny_network().path()))
    .succeeded();
    Arc::new(BundleFile::read(&file).unwrap())
});

/// Returns the events, and how often the network ran. It answers only after every `delay` messages.
fn call(samples: &[f32], message: usize, delay: usize, settings: CallSettings) -> (Vec<Event>, usize) {
    let (mut call, mut runs) = (call_with(&NEURAL, "june-1", settings), 0);
    let mut answer = |call: &mut Call| {
        while let Some(request) = call.poll_request() {
            call.handle_result(request.run());
            runs += 1;
        }
    };
    for (count, message) in samples.chunks(message).enumerate() {
        say(&mut call, message);
        if count % delay == 0 {
            answer(&mut call);
        }
    }
    call.handle_end();
    answer(&mut call);
    (std::iter::from_fn(|| call.poll_event()).collect(), runs)
}

#[test]
fn events_do_not_depend_on_chunking_or_on_when_the_network_answers() {
    for (name, seconds, continuous) in [("june-2", 20, true), ("allison-2", 5, false), ("june-2", 1, false)] {
        let samples = &voice(name)[..seconds * SECOND];
        let settings = CallSettings { continuous, ..settings() };
        let prompt = call(samples, 160, 1, settings);
        assert_eq!(prompt.0.iter().filter(|event| matches!(event, Event::Decision(_))).count(), 1);
        for (message, delay) in [(77, 1000), (SECOND, 3), (usize::MAX, 1)] {
            assert_eq!(call(samples, message, delay, settings), prompt, "{name}");
        }
    }
}

#[test]
fn scores_roll_each_half_second_and_the_network_only_samples_after_the_decision() {
    let count = |events: &[Event]| events.iter().filter(|event| matches!(event, Event::Score(_))).count();
    let (whole, all_runs) =
        call(&voice("carlo-2").repeat(4), SECOND, 1, CallSettings { continuous: true, ..settings() });
    let (decided, runs) = call(&voice("carlo-2"), SECOND, 1, settings());
    assert!((1..=count(&decided) / 2).contains(&runs), "{runs} runs");
    // This call is not accepted, so nothing asks for more than the sample.
    assert!(count(&whole) > 2 * 80 && (2..=6).contains(&(all_runs - runs)), "{all_runs} runs");
}

#[test]
fn the_networks_evidence_is_added_and_evaluation_sees_the_same() {
    let samples = voice("june-2");
    let june = Arc::new(voiceprint(&NEURAL.engine, &speech_of(voice("june-1"))).unwrap());
    let (claim, blocks) =
        (OwnPool::default().claim(&NEURAL, None, &june), RecordedCall::speech_in(&NEURAL.engine, &samples));
    let totals = NEURAL.engine.score(&claim.models(), &blocks);
    let (evidence, judge) = (claim.evidence(&totals), claim.judge(&NEURAL, Policy::default()));
    let ratio = |similarity| judge.assess(&Evidence { similarity, ..evidence.clone() }).scores.log_likelihood_ratio;
    assert!(ratio(evidence.similarity) > ratio(Some(0.0)), "{evidence:?}");
    let recorded = RecordedCall::new(&NEURAL.engine, claim.voiceprints().iter(), blocks).decisive_looks(&claim);

    // A call is scored again only until it is decided, so this one is kept undecided.
    let policy = Policy::new(Policy::default().false_accept_rate(), Policy::MOST_SPEECH, Policy::MOST_SPEECH).unwrap();
    let events = call(&samples, SECOND, 1, CallSettings { policy, ..settings() }).0.into_iter();
    let live = events.filter_map(|event| if let Event::Score(score) = event { Some(score.evidence) } else { None });
    assert_eq!(live.skip_while(|look| look.frames < recorded[0].frames).collect::<Vec<_>>(), recorded);
}

#[test]
fn a_file_that_is_no_speaker_model_is_refused_by_name() {
    let folder = tempfile::tempdir().unwrap();
    let [other_input, other_bands, nemo] =
        [network("pixels", &[], 80), network("feats", &[], 40), network("audio_signal", &[("framework", "nemo")], 80)];
    for (file, cause) in [
        (other_input.path().to_str().unwrap(), "its input is \"pixels\""),
        (other_bands.path().to_str().unwrap(), "it cannot take 80 mel bands"),
        (nemo.path().to_str().unwrap(), "the framework \"nemo\""),
        ("README.md", "it cannot be read as ONNX"),
    ] {
        let ran = run(voicegate().args(["train", "none", "--embedder", file, "--out"]).arg(folder.path().join("out")));
        ran.assert_error(&format!("{file}: this is not an ONNX speaker model"));
        ran.assert_error(cause);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_deployment_moves_to_the_network_and_back_with_no_failed_call() {
    let (_deployment, _daemon, client) = Deployment::with_allison().await;
    let (speech, neural) = (voice("allison-2"), Arc::clone(&NEURAL));
    let until_calls_use = async |bundle: &BundleFile| {
        eventually(async || {
            let decision = client.decide("allison", &speech).await;
            assert!(decision.log_likelihood_ratio > 0.0, "{decision:?}");
            decision.bundle_version == bundle.version().0
        })
        .await
    };
    let (published, ()) = tokio::join!(client.publish(neural.bytes()), until_calls_use(&neural));
    published.unwrap();
    assert_ne!(client.decide("allison", &voice("carlo-2")).await.reason(), Reason::Match);
    let mut trainer = client.trainer();
    let (rolled_back, ()) =
        tokio::join!(trainer.roll_back_bundle(api::RollBackBundleRequest {}), until_calls_use(&STARTER));
    rolled_back.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn overload_refuses_new_calls_and_changes_no_decision() {
    let deployment = Deployment::embedded();
    let daemon = Daemon::start(Config { most_network_queue: 1, ..deployment.config() }).await.unwrap();
    let (client, speech) = (Client::connect(daemon.url()).await, voice("june-2"));
    client.publish(NEURAL.bytes()).await.unwrap();
    client.enrol("june", &voice("june-1")).await.unwrap();

    let (mut scores, mut refusals) = (Vec::new(), 0);
    let crowd = async || {
        let call = async |place: u32| {
            tokio::time::sleep(std::time::Duration::from_millis(2) * place).await;
            client.call(api::Start { continuous: true, ..start("june") }, audio(&speech)).await
        };
        let callers = 16 * std::thread::available_parallelism().unwrap().get() as u32;
        for ended in futures_util::future::join_all((0..callers).map(call)).await {
            match ended {
                Ok(events) => scores.push(decision_in(&events).log_likelihood_ratio),
                Err(status) => {
                    assert_eq!(status.code(), Code::ResourceExhausted);
                    refusals += 1;
                }
            }
        }
        refusals > 0 && scores.len() > 1
    };
    eventually(crowd).await;
    assert!(scores.iter().all(|&score| score == scores[0]), "{scores:?}");
}
