use voicegate::features::speech_mask;

use crate::support::sounds::{SECOND, VOICES, hold_music, noise, silence, tones, voice};

fn speech_seconds(samples: &[f32]) -> f32 {
    speech_mask(samples).into_iter().filter(|&is_speech| is_speech).count() as f32 / 100.0
}

#[test]
fn most_of_a_voice_is_speech_at_any_level() {
    for name in VOICES {
        let loud = voice(&format!("{name}-2"));
        let quiet: Vec<f32> = loud.iter().map(|sample| 0.05 * sample + 0.01).collect();
        let (loud, quiet) = (speech_seconds(&loud), speech_seconds(&quiet));
        assert!((20.0..29.0).contains(&loud) && (loud - quiet).abs() < 0.5, "{name}: {loud} and {quiet}");
    }
}

#[test]
fn hold_music_tones_noise_and_silence_are_not_speech() {
    let keys = [[697.0, 1209.0], [852.0, 1477.0], [770.0, 1336.0], [941.0, 1336.0], [697.0, 1477.0]];
    for (name, sound) in [
        ("music", hold_music()),
        ("keys", tones(&keys, 90, 70, 20)),
        ("ringing", tones(&[[440.0, 480.0]], 2000, 4000, 20)),
        ("busy", tones(&[[480.0, 620.0]], 500, 500, 20)),
        ("noise", noise(20)),
        ("silence", silence(20)),
    ] {
        assert_eq!(speech_seconds(&[silence(1), sound, silence(1)].concat()), 0.0, "{name}");
    }
}

#[test]
fn speech_after_hold_music_is_found() {
    let words = &voice("june-2")[..10 * SECOND];
    let lost = speech_seconds(words) - speech_seconds(&[&hold_music(), words].concat());
    assert!((-0.3..1.2).contains(&lost), "{lost}");
}
