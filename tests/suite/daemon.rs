//! Calls and enrolments over a real gRPC connection.

use tokio_stream::StreamExt;
use tonic::Code;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;
use tonic_reflection::pb::v1 as reflection;
use tonic_types::StatusExt;
use voicegate::server::api::verify_request::Input;
use voicegate::server::api::verify_response::Event;
use voicegate::server::api::{self, Outcome, Reason, enroll_request};

use crate::support::deployment::Deployment;
use crate::support::grpc::{PCM16, audio, decision_in, enrolment, start};
use crate::support::sounds::{SECOND, pcm16, voice};

#[tokio::test]
async fn calls_end_in_accept_reject_or_inconclusive_and_are_recorded() {
    let (_deployment, _daemon, client) = Deployment::with_allison().await;
    let mut sent = Vec::new();
    for (claimed, samples, expected) in [
        ("allison", voice("allison-2"), (Outcome::Accept, Reason::Match)),
        ("allison", voice("impostor"), (Outcome::Reject, Reason::Mismatch)),
        ("allison", voice("allison-2")[..SECOND].to_vec(), (Outcome::Inconclusive, Reason::NotEnoughSpeech)),
        ("nobody", voice("allison-2"), (Outcome::Inconclusive, Reason::NotEnrolled)),
    ] {
        let decision = client.decide(claimed, &samples).await;
        assert_eq!((decision.outcome(), decision.reason()), expected);
        sent.push(api::Decision { decide_time: None, ..decision });
    }
    let recorded = client.decisions("call").await.into_iter().map(|made| api::Decision { decide_time: None, ..made });
    assert_eq!(recorded.collect::<Vec<_>>(), sent);
}

#[tokio::test]
async fn scores_and_the_decision_come_while_the_caller_is_still_talking() {
    let (_deployment, _daemon, client) = Deployment::with_allison().await;
    let (mut call, samples) = (client.open().await, voice("allison-2"));
    call.send([Input::Start(api::Start { include_log_likelihoods: true, ..start("allison") })]);
    assert!(
        matches!(call.next().await, Some(Event::Started(started)) if started.policy.as_ref().unwrap().false_accept_rate == 0.01)
    );

    call.send(audio(&samples[..2 * SECOND]));
    let Some(Event::Score(score)) = call.next().await else { panic!("a score") };
    assert_eq!((score.speech_seconds, score.log_likelihoods.unwrap().cohort.len()), (0.5, 20));

    call.send(audio(&samples[2 * SECOND..]));
    let mut rest = Vec::new();
    while let Some(event) = call.next().await {
        rest.push(event);
    }
    assert!(matches!(rest.last(), Some(Event::Decision(made)) if made.outcome() == Outcome::Accept));
}

#[tokio::test]
async fn a_continuous_call_takes_a_pause_and_a_late_claim() {
    let (_deployment, _daemon, client) = Deployment::with_allison().await;
    let inputs = [
        vec![Input::Pause(api::Pause {})],
        audio(&voice("june-2")),
        vec![Input::Resume(api::Resume {})],
        audio(&voice("allison-2")[..10 * SECOND]),
        vec![Input::Claim(api::Claim { speaker_id: "allison".into(), ..Default::default() })],
        audio(&voice("allison-2")[10 * SECOND..]),
    ];
    let events = client.call(api::Start { continuous: true, ..start("") }, inputs.concat()).await.unwrap();
    assert_eq!(decision_in(&events).outcome(), Outcome::Accept);
    assert!(matches!(events.last(), Some(Event::Score(score)) if (29.0..=30.0).contains(&score.audio_seconds)));
}

#[tokio::test(flavor = "multi_thread")]
async fn unpaced_tiny_messages_from_many_calls_share_one_connection() {
    let (_deployment, _daemon, client) = Deployment::with_allison().await;
    let samples = &voice("allison-2")[..8 * SECOND];
    let (expected, bytes) = (client.decide("allison", samples).await, bytes::Bytes::from(pcm16(samples)));
    let mut calls = tokio::task::JoinSet::new();
    for size in [1, 3].into_iter().chain([160; 40]) {
        let (client, bytes) = (client.clone(), bytes.clone());
        calls.spawn(async move {
            let call = client.open().await;
            call.send([Input::Start(api::Start { continuous: size == 3, ..start("allison") })]);
            for chunk in bytes.chunks(size) {
                call.send([Input::Audio(bytes.slice_ref(chunk))]);
                // tonic joins messages that are ready together into one frame.
                tokio::task::yield_now().await;
            }
            decision_in(&call.hang_up().await.unwrap())
        });
    }
    for decision in calls.join_all().await {
        assert_eq!(
            (decision.outcome, decision.log_likelihood_ratio),
            (expected.outcome, expected.log_likelihood_ratio)
        );
    }
}

#[tokio::test]
async fn a_bad_call_gets_its_cause_and_nothing_is_recorded() {
    let (_deployment, _daemon, client) = Deployment::with_allison().await;
    let begin = || Input::Start(start("allison"));
    let with_format = |format| Input::Start(api::Start { format, ..start("allison") });
    let with_policy = |policy| Input::Start(api::Start { policy: Some(policy), ..start("allison") });
    let floats = with_format(Some(api::AudioFormat { encoding: api::Encoding::Float32.into(), ..PCM16 }));
    for (inputs, cause) in [
        (vec![], "first message must be start"),
        (audio(&[0.0; 80]), "first message must be start"),
        (vec![begin(), begin()], "only one start"),
        (
            vec![begin(), Input::Claim(api::Claim { speaker_id: "june".into(), ..Default::default() })],
            "already claimed",
        ),
        (vec![with_format(None)], "start.format: it is required"),
        (vec![with_format(Some(api::AudioFormat { encoding: 99, ..PCM16 }))], "encoding 99"),
        (vec![with_format(Some(api::AudioFormat { sample_rate_hertz: 384_000, ..PCM16 }))], "384000 Hz"),
        (vec![with_format(Some(api::AudioFormat { caller_channel: Some(1), ..PCM16 }))], "no channel 1"),
        (vec![with_policy(api::Policy { false_accept_rate: f64::NAN, ..Default::default() })], "false-accept rate"),
        (vec![with_policy(api::Policy { min_speech_seconds: 0.5, ..Default::default() })], "least and most speech"),
        (vec![floats, Input::Audio(f32::NAN.to_le_bytes().repeat(80).into())], "NaN"),
        (vec![Input::Start(start("new\nline"))], "speaker id"),
    ] {
        let call = client.open().await;
        call.send(inputs);
        let status = call.hang_up().await.unwrap_err();
        assert!(status.code() == Code::InvalidArgument && status.message().contains(cause), "{status}");
    }
    assert_eq!(client.decisions("call").await, []);

    let status = client.call(api::Start { format: None, ..start("allison") }, vec![]).await.unwrap_err();
    assert_eq!(status.get_details_bad_request().unwrap().field_violations[0].field, "start.format");
}

#[tokio::test]
async fn an_enrolment_counts_only_when_it_is_whole_and_committed() {
    let (_deployment, _daemon, client) = Deployment::with_allison().await;
    let whole = enrolment("carlo", &voice("carlo-1"), api::EnrollMode::Unspecified);
    let without = |step: usize| [&whole[..step], &whole[step + 1..]].concat();
    let short = enrolment("carlo", &voice("carlo-1")[..5 * SECOND], api::EnrollMode::Unspecified);
    let restarted: Vec<enroll_request::Input> = [&whole[..3], &whole[..]].concat();
    for (inputs, cause) in [
        (without(0), "must be start"),
        (without(1), "before a recording"),
        (without(3), "without a commit"),
        (restarted, "only one start"),
        (short, "not enough speech"),
    ] {
        let status = client.send_enrolment(inputs).await.unwrap_err();
        assert!(status.message().contains(cause), "{status}");
        assert_eq!(client.decide("carlo", &[]).await.reason(), Reason::NotEnrolled);
    }
    client.send_enrolment(whole).await.unwrap();
    assert_eq!(client.decide("carlo", &voice("carlo-2")).await.outcome(), Outcome::Accept);
}

#[tokio::test]
async fn a_voiceprint_is_replaced_only_when_asked() {
    let (_deployment, _daemon, client) = Deployment::with_allison().await;
    assert_eq!(client.enrol("allison", &voice("carlo-1")).await.unwrap_err().code(), Code::AlreadyExists);
    assert_eq!(client.decide("allison", &voice("allison-2")).await.outcome(), Outcome::Accept);

    client.replace("allison", &voice("carlo-1")).await.unwrap();
    assert_ne!(client.decide("allison", &voice("allison-2")).await.outcome(), Outcome::Accept);
    assert_eq!(client.decide("allison", &voice("carlo-2")).await.outcome(), Outcome::Accept);
}

#[tokio::test]
async fn shutdown_ends_a_call_in_flight_as_inconclusive() {
    let (_deployment, daemon, client) = Deployment::with_allison().await;
    let mut call = client.open().await;
    call.send([Input::Start(start("allison"))]);
    call.next().await.unwrap();
    daemon.stop().await;
    assert!(matches!(call.next().await, Some(Event::Decision(made)) if made.reason() == Reason::ShuttingDown));
}

#[tokio::test]
async fn health_and_reflection_know_both_services() {
    let (_deployment, _daemon, client) = Deployment::with_allison().await;
    for service in ["voicegate.v1.Verifier", "voicegate.v1.Trainer"] {
        let health = HealthClient::new(client.0.clone()).check(HealthCheckRequest { service: service.into() }).await;
        assert_eq!(health.unwrap().into_inner().status(), tonic_health::ServingStatus::Serving.into());

        let symbol = reflection::server_reflection_request::MessageRequest::FileContainingSymbol(service.into());
        let request = reflection::ServerReflectionRequest { host: String::new(), message_request: Some(symbol) };
        let mut reflector = reflection::server_reflection_client::ServerReflectionClient::new(client.0.clone());
        let mut answers = reflector.server_reflection_info(tokio_stream::once(request)).await.unwrap().into_inner();
        let answer = answers.next().await.unwrap().unwrap().message_response;
        assert!(matches!(
            answer,
            Some(reflection::server_reflection_response::MessageResponse::FileDescriptorResponse(_))
        ));
    }
}
