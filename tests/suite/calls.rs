//! The call as a state machine, on real voices.

use std::sync::Arc;
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use voicegate::audio::{AudioFormat, Encoding};
use voicegate::call::{Call, CallSettings, Event};
use voicegate::decision::{Outcome, Policy, Reason};
use voicegate::features::{Fingerprint, FrontEnd, FrontEndSettings};

use crate::support::sounds::{SECOND, VOICES, encode, hold_music, resampled, silence, voice};
use crate::support::{ALLISON, STARTER, call_claiming, claim, decide, enrolled, hang_up, only_decision, say, settings};

fn continuous() -> CallSettings {
    CallSettings { continuous: true, ..settings() }
}

fn events_of(settings: CallSettings, samples: &[f32]) -> Vec<Event> {
    let mut call = call_claiming(&ALLISON, settings);
    say(&mut call, samples);
    hang_up(call)
}

/// Four seconds of Allison in a stream of this format, on the last channel.
fn encoded(encoding: Encoding, rate: u32, channels: u32) -> (CallSettings, Vec<u8>) {
    let speech = resampled(&voice("allison-2")[..4 * SECOND], rate);
    let frame = |sample| std::iter::repeat_n(0.25, channels as usize - 1).chain([sample]);
    let bytes = encode(&speech.into_iter().flat_map(frame).collect::<Vec<_>>(), encoding);
    (
        CallSettings {
            format: AudioFormat::new(encoding, rate, channels, Some(channels - 1)).unwrap(),
            ..continuous()
        },
        bytes,
    )
}

fn events_in_chunks(settings: CallSettings, mut bytes: &[u8], sizes: &[usize]) -> Vec<Event> {
    let (mut call, mut sizes) = (call_claiming(&ALLISON, settings), sizes.iter().cycle());
    while !bytes.is_empty() {
        call.handle_audio(bytes.split_off(..bytes.len().min(*sizes.next().unwrap())).unwrap()).unwrap();
    }
    hang_up(call)
}

const FORMATS: [(Encoding, u32, u32); 5] = [
    (Encoding::MuLaw, 8000, 1),
    (Encoding::ALaw, 8000, 2),
    (Encoding::Pcm16, 11_025, 2),
    (Encoding::Pcm16, 48_000, 1),
    (Encoding::Float32, 44_100, 1),
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 20, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn events_do_not_depend_on_chunking(
        (encoding, rate, channels) in prop::sample::select(&FORMATS),
        mut sizes in prop::collection::vec(prop_oneof![0..8usize, 0..20_000usize], 1..8),
        continuous: bool,
    ) {
        let (settings, bytes) = encoded(encoding, rate, channels);
        let settings = CallSettings { continuous, ..settings };
        let whole = events_in_chunks(settings, &bytes, &[usize::MAX]);
        sizes.push(1);
        prop_assert!(whole.len() > 4);
        prop_assert_eq!(&events_in_chunks(settings, &bytes, &sizes), &whole);
        prop_assert_eq!(&events_in_chunks(settings, &bytes, &[1]), &whole);
    }
}

#[test]
fn every_encoding_and_rate_gives_nearly_the_same_score() {
    let score = |(encoding, rate, channels)| {
        let (settings, bytes) = encoded(encoding, rate, channels);
        let Event::Score(score) = &events_in_chunks(settings, &bytes, &[usize::MAX])[3] else { panic!("a score") };
        score.evidence.speaker - score.evidence.cohort[0]
    };
    let clean = score((Encoding::Float32, 8000, 1));
    for format in FORMATS {
        assert!((score(format) / clean - 1.0).abs() < 0.15, "{format:?}: {} against {clean}", score(format));
    }
}

#[test]
fn from_a_cold_start_no_voice_opens_anothers_account_and_most_open_their_own() {
    let mut opened = 0;
    for owner in VOICES {
        let voiceprint = enrolled(voice(&format!("{owner}-1")));
        for caller in VOICES {
            let outcome = decide(&voiceprint, &voice(&format!("{caller}-2"))).reason.outcome();
            assert_ne!(outcome, if caller == owner { Outcome::Reject } else { Outcome::Accept }, "{caller} as {owner}");
            opened += usize::from(outcome == Outcome::Accept);
        }
    }
    assert!(opened >= 3, "{opened}");
}

#[test]
fn no_audio_silence_or_one_word_is_not_enough_speech() {
    for samples in [Vec::new(), silence(30), voice("allison-2")[..SECOND].to_vec()] {
        let decision = decide(&ALLISON, &samples);
        assert_eq!(decision.reason, Reason::NotEnoughSpeech);
        assert!((decision.scores.log_likelihood_ratio + decision.scores.wgc + decision.scores.wac).is_finite());
    }
}

#[test]
fn speech_before_a_late_claim_counts() {
    let samples = voice("allison-2");
    let (before, after) = samples.split_at(9 * SECOND);
    let mut call = Call::new(Arc::clone(&STARTER), continuous());
    say(&mut call, before);
    assert_eq!(call.poll_event(), None);
    call.handle_claim(Ok(claim(&ALLISON)));
    say(&mut call, after);
    assert_eq!(hang_up(call), events_of(continuous(), &samples));
}

#[test]
fn a_very_late_claim_is_judged_on_the_latest_speech() {
    let mut call = Call::new(Arc::clone(&STARTER), settings());
    say(&mut call, &[voice("allison-2"), voice("impostor")].concat());
    call.handle_claim(Ok(claim(&ALLISON)));
    assert_eq!(only_decision(&hang_up(call)).reason, Reason::Mismatch);
}

#[test]
fn a_call_that_never_claims_is_inconclusive() {
    let mut call = Call::new(Arc::clone(&STARTER), settings());
    say(&mut call, &voice("allison-2"));
    assert_eq!(only_decision(&hang_up(call)).reason, Reason::NoClaim);
}

#[test]
fn audio_during_a_pause_is_ignored() {
    let (impostor, mut call) = (voice("carlo-2"), call_claiming(&ALLISON, continuous()));
    say(&mut call, &impostor[..SECOND]);
    call.set_paused(true);
    say(&mut call, &voice("allison-2"));
    call.set_paused(false);
    say(&mut call, &impostor[SECOND..]);
    assert_eq!(hang_up(call), events_of(continuous(), &impostor));
}

#[test]
fn a_continuous_call_gets_the_same_one_decision_and_goes_on_scoring() {
    let samples = [voice("impostor"), voice("allison-2").repeat(4)].concat();
    let (short, long) = (events_of(settings(), &samples), events_of(continuous(), &samples));
    assert_eq!(only_decision(&long).reason, Reason::Mismatch);
    assert_eq!(long[..short.len()], short);
    assert!(matches!(long.last(), Some(Event::Score(score)) if score.speech > Duration::from_secs(100)));
}

#[test]
fn the_policy_sets_the_least_speech() {
    let least = Duration::from_secs(7);
    let policy = Policy::new(Policy::default().false_accept_rate(), least, Policy::MOST_SPEECH).unwrap();
    let decision = only_decision(&events_of(CallSettings { policy, ..settings() }, &voice("allison-2")));
    assert_eq!((decision.reason, decision.speech), (Reason::Match, least));
}

#[test]
fn the_same_hold_music_in_enrolment_and_call_does_not_help_an_impostor() {
    let voiceprint = enrolled([hold_music(), voice("allison-1")].concat());
    assert_eq!(decide(&voiceprint, &hold_music()).speech, Duration::ZERO);
    assert_eq!(decide(&voiceprint, &[hold_music(), voice("impostor")].concat()).reason, Reason::Mismatch);
    assert_eq!(decide(&voiceprint, &[hold_music(), voice("allison-2")].concat()).reason, Reason::Match);
}

#[test]
fn a_recording_of_the_enrolment_is_not_accepted() {
    let replay: Vec<f32> = voice("allison-1")[3 * SECOND + 37..].iter().map(|sample| 0.3 * sample).collect();
    assert_eq!(decide(&ALLISON, &replay).reason, Reason::Replay);
}

#[test]
fn a_call_under_one_recipe_is_known_again_under_another() {
    let (samples, mut fingerprint) = (voice("allison-2"), Fingerprint::default());
    FrontEnd::speech_in(&FrontEndSettings::standard(), &samples).iter().for_each(|block| fingerprint.add_block(block));
    let known_share = |samples: &[f32]| {
        let blocks = FrontEnd::speech_in(&FrontEndSettings::paper(), samples);
        blocks.iter().filter(|block| fingerprint.contains(block)).count() as f32 / blocks.len() as f32
    };
    assert!(known_share(&samples) > 0.8, "{}", known_share(&samples));
    assert_eq!(known_share(&voice("allison-1")), 0.0);
}
