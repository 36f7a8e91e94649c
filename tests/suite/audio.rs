//! Audio as it really arrives, through the built binary.

use voicegate::audio::{AudioFormat, Encoding};
use voicegate::server::api::verify_request::Input;
use voicegate::server::api::verify_response::Event;
use voicegate::server::api::{self, Outcome, Reason};

use crate::support::deployment::Deployment;
use crate::support::grpc::{Client, audio, decision_in, start};
use crate::support::process::run;
use crate::support::sounds::{SECOND, encode, hold_music, mulaw, pcm16, resampled, tones, voice, voice_path};
use crate::wav::{ENCODINGS, Habits, wav};

const PCM16: (Encoding, u32) = (Encoding::Pcm16, 8000);
const MULAW: (Encoding, u32) = (Encoding::MuLaw, 8000);

async fn stream(client: &Client, (encoding, rate): (Encoding, u32), bytes: &[u8]) -> Result<Vec<Event>, tonic::Status> {
    let format = Some(AudioFormat::new(encoding, rate, 1, None).unwrap().into());
    let inputs = bytes.chunks(1001).map(|message| Input::Audio(message.to_vec().into())).collect();
    client.call(api::Start { format, ..start("allison") }, inputs).await
}

/// Each is a name, a format, and a WAV file.
fn as_people_save_it(clean: &[f32]) -> Vec<(String, (Encoding, u32), Vec<u8>)> {
    let file = |name: String, samples: &[f32], format: (Encoding, u32), habits| {
        (name, format, wav(&encode(samples, format.0), format, habits))
    };
    let (dtmf, hold) = (tones(&[[697.0, 1209.0], [852.0, 1477.0]], 100, 60, 4), hold_music());
    let hold: Vec<f32> = hold.into_iter().cycle().take(60 * SECOND).collect();
    let (first_word, rest) = clean.split_at(SECOND);
    let packets = clean.chunks(160).enumerate();
    let lines = [
        ("25 dB lower", clean.iter().map(|sample| sample * 0.056).collect()),
        ("a DC offset", clean.iter().map(|sample| 0.8 * sample + 0.15).collect()),
        ("DTMF before and between", [&dtmf, first_word, &dtmf, rest].concat()),
        ("hold before and between", [&hold, first_word, &hold, rest].concat()),
        ("4% of packets gone", packets.clone().filter(|(n, _)| n % 25 != 7).flat_map(|(_, p)| p).copied().collect()),
        (
            "4% of packets silent",
            packets.flat_map(|(n, p)| p.iter().map(move |s| s * f32::from(n % 25 != 7))).collect(),
        ),
    ];
    let noted = Habits { is_extensible: true, notes: Some(33), stated_length: None };
    let unfinished = |length| Habits { stated_length: Some(length), ..Habits::default() };
    let mut all = Vec::from(lines.map(|(name, samples)| file(name.into(), &samples, PCM16, Habits::default())));
    all.extend(ENCODINGS.map(|encoding| file(format!("extensible {encoding}"), clean, (encoding, 8000), noted)));
    all.extend([0, u32::MAX].map(|length| file(format!("length {length}"), clean, PCM16, unfinished(length))));
    for rate in [11_025, 22_050, 44_100] {
        all.push(file(format!("{rate} Hz"), &resampled(clean, rate), (Encoding::Pcm16, rate), Habits::default()));
    }
    all
}

#[tokio::test]
async fn every_kind_of_usable_audio_gets_the_clean_decision_in_streams_and_in_files() {
    let deployment = Deployment::embedded();
    let (served, client) = deployment.serve_allison(&[]).await;
    for (caller, expected, exit_code) in [("allison-2", Reason::Match, 0), ("impostor", Reason::Mismatch, 1)] {
        for (name, format, file) in as_people_save_it(&voice(caller)[..20 * SECOND]) {
            // A faint voice may be an echo, so it is rejected only if the call ends before the most speech.
            let (expected, exit_code) = match (expected, name.as_str()) {
                (Reason::Mismatch, "25 dB lower") => (Reason::Uncertain, 3),
                _ => (expected, exit_code),
            };
            let decision = decision_in(&stream(&client, format, &file).await.unwrap());
            assert_eq!(decision.reason(), expected, "{caller}, {name}: {decision:?}");
            let path = deployment.path().join("call.wav");
            std::fs::write(&path, file).unwrap();
            assert_eq!(run(served.client(&["verify", "allison"]).arg(path)).code, exit_code, "{caller}, {name}");
        }
    }
}

#[tokio::test]
async fn misdeclared_audio_is_refused_with_its_likely_cause() {
    let deployment = Deployment::embedded();
    let (served, client) = deployment.serve_allison(&[]).await;
    let speech = voice("allison-2");
    let swapped: Vec<u8> = pcm16(&speech).chunks(2).flat_map(|sample| [sample[1], sample[0]]).collect();
    for (format, bytes, cause) in [
        (PCM16, mulaw(&speech), "seems to be mu-law"),
        (MULAW, pcm16(&speech), "seems to be 16-bit PCM"),
        (PCM16, swapped, "bytes swapped"),
    ] {
        let status = stream(&client, format, &bytes).await.unwrap_err();
        assert!(status.code() == tonic::Code::InvalidArgument && status.message().contains(cause), "{status}");
        let path = deployment.path().join("call.wav");
        std::fs::write(&path, wav(&bytes, format, Habits::default())).unwrap();
        run(served.client(&["verify", "allison"]).arg(&path)).assert_error(cause);
        run(served.client(&["enroll", "june"]).arg(&path)).assert_error(cause);
    }
    for (bytes, cause) in [
        (
            wav(&pcm16(&speech), (Encoding::Pcm16, 16_000), Habits::default()),
            "16000 Hz with 1 channel(s), which contra",
        ),
        (std::fs::read(voice_path("allison-2")).unwrap(), "ffmpeg -i"),
    ] {
        let status = stream(&client, PCM16, &bytes).await.unwrap_err();
        assert!(status.message().contains(cause), "{status}");
    }
    assert_eq!(client.decisions("call").await, []);
}

#[tokio::test]
async fn audio_at_the_wrong_declared_rate_is_not_accepted() {
    let (_deployment, _daemon, client) = Deployment::with_allison().await;
    const RATES: [u32; 8] = [8000, 11_025, 12_000, 16_000, 22_050, 24_000, 44_100, 48_000];
    for real in RATES {
        let bytes = pcm16(&resampled(&voice("allison-2")[..12 * SECOND], real));
        for declared in RATES {
            let outcome = stream(&client, (Encoding::Pcm16, declared), &bytes).await.map(|e| decision_in(&e).outcome());
            assert_eq!(outcome.ok() == Some(Outcome::Accept), real == declared, "{real} Hz declared as {declared}");
        }
    }
}

#[tokio::test]
async fn clipped_speech_is_poor_audio() {
    let (_deployment, _daemon, client) = Deployment::with_allison().await;
    let clipped: Vec<f32> = voice("allison-2").iter().map(|sample| (40.0 * sample).clamp(-0.9, 0.9)).collect();
    assert_eq!(client.decide("allison", &clipped).await.reason(), Reason::PoorAudio);
}

#[test]
fn paths_and_ids_may_have_spaces_quotes_and_any_script() {
    let deployment = Deployment::embedded();
    let (served, folder) = (deployment.serve(&[]), deployment.path().join("записи 通话"));
    std::fs::create_dir(&folder).unwrap();
    let [first, second] = ["allison-1", "allison-2"].map(|name| {
        let copy = folder.join(format!("{name} مكالمة.ogg"));
        std::fs::copy(voice_path(name), &copy).map(|_| copy).unwrap()
    });
    for id in ["客户 7", "Zoë'); DROP TABLE speakers; --", "=1+1,\"<b>\""] {
        run(served.client(&["enroll", id]).arg(&first)).succeeded();
        let decision = run(served.client(&["verify", id, "--call-id", id]).arg(&second)).objects().pop().unwrap();
        assert_eq!([&decision["speaker_id"], &decision["call_id"], &decision["outcome"]], [id, id, "accept"]);
        run(&mut served.client(&["speakers", "delete", id])).succeeded();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_hour_takes_no_more_memory_than_a_minute() {
    let deployment = Deployment::embedded();
    let (served, client) = deployment.serve_allison(&["--detect-replay"]).await;
    let minute: Vec<f32> = voice("allison-2").into_iter().cycle().take(60 * SECOND).collect();
    let (minute, mut call) = (audio(&minute), client.begin(api::Start { continuous: true, ..start("allison") }).await);
    let mut sizes = Vec::new();
    for minutes in 1..=60 {
        call.send(minute.clone());
        let end = f64::from(60 * minutes - 5);
        while !matches!(call.next().await.unwrap(), Event::Score(score) if score.audio_seconds > end) {}
        sizes.push(served.resident_kilobytes());
    }
    assert!(sizes[59] < sizes[0] + 2048, "{sizes:?}");
}
