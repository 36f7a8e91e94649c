use std::time::Duration;

use voicegate::decision::{Outcome, Reason};
use voicegate::enrolment::{EnrolmentError, LEAST_ENROLMENT_SPEECH};
use voicegate::features::KeptSpeech;

use crate::support::sounds::{SECOND, VOICES, hold_music, shifted, voice};
use crate::support::{decide, enrolled, enrolment};

#[test]
fn one_voice_enrols_whether_in_one_file_or_many() {
    for name in VOICES {
        let samples = voice(&format!("{name}-1"));
        let pieces: Vec<Vec<f32>> = samples.chunks(3 * SECOND).map(<[f32]>::to_vec).collect();
        enrolment(&pieces).check(LEAST_ENROLMENT_SPEECH).unwrap();
        let whole = enrolment(&[samples]);
        whole.check(LEAST_ENROLMENT_SPEECH).unwrap();
        assert!(whole.other_voice < Duration::from_secs(5), "{name}: {:?}", whole.other_voice);
    }
}

#[test]
fn a_second_copy_of_a_recording_adds_nothing() {
    let call = voice("allison-2");
    let quieter = call.iter().map(|sample| sample / 3.0).collect();
    let [once, twice] =
        [vec![call.clone()], vec![call, quieter]].map(|files| KeptSpeech::total_frames(&enrolment(&files).speech));
    assert_eq!(once, twice);
}

#[test]
fn music_is_not_enough_speech() {
    let audio = [hold_music(), voice("june-1")[..5 * SECOND].to_vec(), hold_music()].concat();
    assert!(matches!(enrolment(&[audio]).check(LEAST_ENROLMENT_SPEECH), Err(EnrolmentError::NotEnoughSpeech { .. })));
}

#[test]
fn a_few_words_by_an_agent_are_dropped_and_open_nothing() {
    let (customer, agent) = (voice("allison-1"), voice("carlo-1"));
    let audio = [&customer[..20 * SECOND], &agent[..2 * SECOND], &customer[20 * SECOND..]].concat();
    let found = enrolment(std::slice::from_ref(&audio));
    found.check(LEAST_ENROLMENT_SPEECH).unwrap();
    assert!(found.other_voice > Duration::from_secs(1), "{:?}", found.other_voice);

    let voiceprint = enrolled(audio);
    assert_ne!(decide(&voiceprint, &voice("carlo-2")).reason, Reason::Match);
    assert_eq!(decide(&voiceprint, &voice("allison-2")).reason, Reason::Match);
}

#[test]
fn an_agent_who_sounds_like_the_customer_opens_nothing() {
    for seconds in [2, 3, 6, 10] {
        let audio = [voice("june-1"), voice("allison-1")[..seconds * SECOND].to_vec()].concat();
        assert_ne!(decide(&enrolled(audio), &voice("allison-2")).reason.outcome(), Outcome::Accept, "{seconds} s");
    }
}

#[test]
fn two_voices_are_refused_whoever_says_more() {
    for seconds in [10, 30] {
        let found = enrolment(&[[&voice("june-1")[..], &voice("allison-2")[..seconds * SECOND]].concat()]);
        assert!(matches!(found.check(LEAST_ENROLMENT_SPEECH), Err(EnrolmentError::SecondVoice(_))), "{seconds} s");
    }
    let found = enrolment(&[voice("carlo-1"), voice("allison-1")]);
    assert!(found.check(LEAST_ENROLMENT_SPEECH).unwrap_err().to_string().contains("s of recording 2"));
}

#[test]
fn a_prompt_of_any_length_in_enrolment_and_call_lets_no_impostor_in() {
    for seconds in [1, 2, 3, 5, 10, 36] {
        let prompt = &voice("allison-1")[..seconds * SECOND];
        let voiceprint = enrolled([prompt, &voice("june-1")[..16 * SECOND]].concat());
        let decision = decide(&voiceprint, &[prompt, prompt, &voice("ivrvoice-2")].concat());
        assert_ne!(decision.reason.outcome(), Outcome::Accept, "{seconds} s");
    }
}

#[test]
fn an_enrolment_that_repeats_a_few_words_needs_more_evidence() {
    let speech = voice("allison-1");
    let again_and_again: Vec<f32> = (0..8).flat_map(|take| shifted(&speech[..4 * SECOND], take % 2)).collect();
    let (free, scripted) = (enrolled(speech), enrolled(again_and_again));
    assert!(scripted.novelty.repetition > free.novelty.repetition + 0.3);

    let mut told_apart = (*free).clone();
    told_apart.novelty.repetition = scripted.novelty.repetition;
    let [usual, raised] = [free, told_apart.into()].map(|voiceprint| decide(&voiceprint, &voice("carlo-2")).threshold);
    assert!(raised > usual + 2.0, "{raised} against {usual}");
}
