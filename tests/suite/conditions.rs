//! What a line, a room or another voice does to a decision.

use voicegate::decision::{Outcome, Reason};
use voicegate::server::api;

use crate::support::deployment::Deployment;
use crate::support::grpc::cause;
use crate::support::lines::{below, buzz, on_speakerphone, over};
use crate::support::sounds::{SECOND, VOICES, hold_music, resampled, voice};
use crate::support::{ALLISON, decide, enrolled};

type Line = fn(&[f32]) -> Vec<f32>;

const LINES: [(&str, Line); 4] = [
    ("a speakerphone", on_speakerphone),
    ("buzz", |speech| over(speech, &buzz(), 20.0)),
    ("music", |speech| over(speech, &hold_music(), 15.0)),
    ("a coarse codec", |speech| speech.iter().map(|sample| (sample * 20.0).round() / 20.0).collect()),
];

#[test]
fn sharing_a_line_with_an_account_does_not_open_it() {
    for (name, line) in LINES {
        let calls = VOICES.map(|caller| line(&voice(&format!("{caller}-2"))));
        for owner in VOICES {
            let account = enrolled(line(&voice(&format!("{owner}-1"))));
            for (caller, call) in VOICES.iter().zip(&calls).filter(|(caller, _)| **caller != owner) {
                assert_ne!(decide(&account, call).reason, Reason::Match, "{caller} as {owner}, with {name}");
            }
        }
    }
}

#[test]
fn an_account_that_enrolled_on_an_unusual_line_needs_more_evidence() {
    let threshold = |line: Line| decide(&enrolled(line(&voice("carlo-1"))), &voice("june-2")[..3 * SECOND]).threshold;
    let (usual, raised) = (threshold(<[f32]>::to_vec), threshold(LINES[1].1));
    assert!(raised > usual + 0.5, "{raised} against {usual}");
}

#[test]
fn a_customer_on_another_line_is_never_rejected() {
    for owner in VOICES {
        let (account, call) = (enrolled(voice(&format!("{owner}-1"))), voice(&format!("{owner}-2")));
        for (name, line) in LINES {
            assert_ne!(decide(&account, &line(&call)).reason.outcome(), Outcome::Reject, "{owner}, with {name}");
        }
    }
}

#[tokio::test]
async fn wideband_audio_labelled_as_narrow_is_not_enrolled_and_leaves_a_call_inconclusive() {
    let (_deployment, _daemon, client) = Deployment::with_allison().await;
    assert_eq!(cause(client.enrol("june", &resampled(&voice("june-1"), 16_000)).await), "UNFAMILIAR_AUDIO");
    assert_eq!(
        client.decide("allison", &resampled(&voice("allison-2"), 16_000)).await.reason(),
        api::Reason::DifferentLine
    );
}

#[test]
fn a_customer_whose_sample_rate_is_wrong_is_not_rejected() {
    for owner in VOICES {
        let call = resampled(&voice(&format!("{owner}-2")), 11_025);
        assert_eq!(
            decide(&enrolled(voice(&format!("{owner}-1"))), &call).reason.outcome(),
            Outcome::Inconclusive,
            "{owner}"
        );
    }
}

#[test]
fn an_echo_before_the_caller_speaks_does_not_reject_them() {
    let caller = voice("allison-2");
    let echo = below(&caller, &voice("impostor")[..8 * SECOND], 25.0);
    assert_eq!(decide(&ALLISON, &[&echo[..], &caller].concat()).reason, Reason::Match);
    assert_eq!(decide(&ALLISON, &echo).reason, Reason::Mismatch);
}
