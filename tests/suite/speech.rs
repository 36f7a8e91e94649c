use voicegate::features::{
    FrontEnd, FrontEndSettings, KeptSpeech, SpeechBlock, Tolerance, fault, foreground_mask, speech_mask,
};

use crate::support::lines::{below, buzz, drone, on_speakerphone, over};
use crate::support::sounds::{SECOND, VOICES, hold_music, noise, silence, tones, voice};

fn speech_seconds(samples: &[f32]) -> f32 {
    seconds(&speech_mask(samples))
}

fn seconds(mask: &[bool]) -> f32 {
    mask.iter().filter(|&&is_speech| is_speech).count() as f32 / 100.0
}

fn blocks_of(samples: &[f32], chunk: usize) -> Vec<SpeechBlock> {
    let (mut front_end, mut blocks) = (FrontEnd::new(&FrontEndSettings::standard()), Vec::new());
    samples.chunks(chunk).for_each(|chunk| front_end.push(chunk, &mut blocks));
    front_end.finish(&mut blocks);
    blocks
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

#[test]
fn a_voice_over_buzz_a_whine_or_faint_music_or_on_a_speakerphone_is_fit_to_enrol() {
    for name in VOICES {
        let clean = voice(&format!("{name}-2"));
        for (line, heard) in [
            ("buzz", over(&clean, &buzz(), 15.0)),
            ("whine", over(&clean, &drone([1370].into_iter()), 12.0)),
            ("music", over(&clean, &hold_music(), 18.0)),
            ("speakerphone", on_speakerphone(&clean)),
        ] {
            let share = speech_seconds(&heard) / speech_seconds(&clean);
            assert!(share > 0.8, "{name}, {line}: {share}");
            let kept = KeptSpeech::new(&heard, &foreground_mask(&heard));
            assert_eq!(fault(&kept.samples(), Tolerance::ENROLMENT), None, "{name}, {line}");
        }
    }
}

#[test]
fn a_bad_line_makes_no_speech_of_music_or_tones() {
    for (name, sound) in [
        ("buzz alone", buzz().repeat(20)),
        ("dial tone", drone([350, 440].into_iter()).repeat(20)),
        ("music over buzz", over(&hold_music(), &buzz(), 15.0)),
        ("music on a speakerphone", on_speakerphone(&hold_music())),
        ("busy over buzz", over(&tones(&[[480.0, 620.0]], 500, 500, 20), &buzz(), 15.0)),
    ] {
        assert_eq!(speech_seconds(&[silence(1), sound, silence(1)].concat()), 0.0, "{name}");
    }
}

#[test]
fn the_agents_echo_in_a_long_pause_is_not_the_caller() {
    let caller = voice("june-2");
    let echo = below(&caller, &voice("carlo-1")[..28 * SECOND], 20.0);
    let mask = speech_mask(&[&caller[..6 * SECOND], &echo, &caller[6 * SECOND..12 * SECOND]].concat());
    let (in_pause, afterwards) = (seconds(&mask[600..3400]), seconds(&mask[3400..]));
    assert!(in_pause < 0.4 && afterwards > 4.0, "{in_pause} and {afterwards}");
}

#[test]
fn a_caller_who_moves_the_phone_away_is_still_heard() {
    for name in VOICES {
        let caller = voice(&format!("{name}-2"));
        let (near, far) = caller.split_at(10 * SECOND);
        let mask = speech_mask(&[near, &below(near, far, 8.0)].concat());
        let share = seconds(&mask[1000..]) / speech_seconds(far);
        assert!(share > 0.85, "{name}: {share}");
    }
}

#[test]
fn a_faint_voice_is_heard_again_after_a_long_time() {
    let caller = voice("june-2");
    let faint = below(&caller, &caller[..10 * SECOND], 25.0);
    let mask = speech_mask(&[&caller[..10 * SECOND], &silence(45), &faint].concat());
    assert!(seconds(&mask[5500..]) > 0.9 * seconds(&mask[..1000]));
}

#[test]
fn one_loud_word_does_not_silence_the_caller_for_long() {
    let word = &voice("carlo-1")[..SECOND];
    let caller = below(word, &voice("june-2"), 18.0);
    let lost = speech_seconds(&caller) - seconds(&speech_mask(&[word, &caller].concat())[100..]);
    assert!(lost < 7.0, "{lost}");
}

#[test]
fn a_television_stays_out_of_an_enrolment_though_it_comes_first_and_says_more() {
    let (caller, television) = (&voice("june-2")[..16 * SECOND], voice("carlo-1"));
    let television = below(caller, &television[..20 * SECOND], 18.0);
    let mask = foreground_mask(&[&television, caller, &television].concat());
    let (own, other) = (seconds(&mask[2000..3600]), seconds(&mask[..2000]) + seconds(&mask[3600..]));
    assert!(other < 0.1 && own > 0.95 * speech_seconds(caller), "{own} and {other}");
}

#[test]
fn blocks_show_the_rise_from_an_echo_to_the_caller_however_the_audio_is_cut() {
    let caller = &voice("june-2")[..8 * SECOND];
    let call = [&below(caller, &voice("carlo-1")[..8 * SECOND], 20.0), caller].concat();
    let [whole, in_pieces] = [call.len(), 37]
        .map(|chunk| blocks_of(&call, chunk).iter().map(|block| (block.end(), block.level_db())).collect::<Vec<_>>());
    assert_eq!(whole, in_pieces);

    let mean_db = |ends: std::ops::Range<usize>| {
        let levels: Vec<f32> = whole.iter().filter(|(end, _)| ends.contains(end)).map(|(_, level)| *level).collect();
        levels.iter().sum::<f32>() / levels.len() as f32
    };
    let rise_db = mean_db(900..1600) - mean_db(0..800);
    assert!((17.0..23.0).contains(&rise_db), "{rise_db}");
}
