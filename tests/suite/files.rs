use std::path::Path;

use voicegate::audio::read_samples;

use crate::support::project_path;

fn sample(name: &str) -> Vec<u8> {
    std::fs::read(project_path(&format!("tests/formats/{name}"))).unwrap()
}

fn read_as(name: &str, bytes: &[u8]) -> Result<Vec<f32>, String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), bytes).unwrap();
    read_samples(&folder.path().join(name), usize::MAX).map_err(|error| error.to_string())
}

/// The cosine between the clean clip and `samples`, at the best of the delays up to `most_delay`.
fn likeness(samples: &[f32], most_delay: usize) -> f32 {
    let clean = read_samples(&project_path("tests/reference/clip.wav"), usize::MAX).unwrap();
    assert!(samples.len() >= clean.len() - 1, "{} samples", samples.len());
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
    let cosine = |late: &[f32]| dot(&clean, late) / (dot(&clean, &clean) * dot(late, late)).sqrt();
    (0..=most_delay).map(|delay| cosine(&samples[delay..samples.len().min(delay + clean.len())])).fold(0.0, f32::max)
}

#[test]
fn every_format_gives_the_same_audio() {
    let exact = "pcm24.wav float.wav unknown-length.wav mulaw.wav alaw.wav ima-adpcm.wav ms-adpcm.wav stereo-44100.flac \
                 22050.mp3 48000.ogg 96000.flac voice.opus opus.webm pcm.aiff pcm.au pcm.sph asterisk.ulaw asterisk.alaw \
                 asterisk.sln asterisk.sln16";
    // These codecs add a short silence at the start, or keep the waveform less well.
    for (names, most_delay, least) in
        [(exact, 0, 0.98), ("aac.m4a asterisk.g722", 600, 0.97), ("gsm.wav asterisk.gsm", 0, 0.95)]
    {
        for name in names.split_whitespace() {
            let likeness = likeness(&read_as(name, &sample(name)).unwrap(), most_delay);
            assert!(likeness > least, "{name}: {likeness}");
        }
    }
}

#[test]
fn a_header_counts_for_more_than_an_extension() {
    for (name, misnamed) in
        [("gsm.wav", "call.gsm"), ("pcm.au", "call.ulaw"), ("voice.opus", "call.wav"), ("aac.m4a", "call.3gp")]
    {
        assert_eq!(read_as(misnamed, &sample(name)), read_as(name, &sample(name)));
    }
    assert_eq!(read_as("CALL.ULAW", &sample("asterisk.ulaw")), read_as("call.wav", &sample("mulaw.wav")));
}

#[test]
fn files_that_were_joined_are_read_to_the_end_even_if_their_format_changes() {
    for names in
        [["22050.mp3"; 3], ["22050.mp3", "stereo-44100.mp3", "22050.mp3"], ["48000.ogg", "voice.opus", "48000.ogg"]]
    {
        let parts: usize = names.iter().map(|name| read_as(name, &sample(name)).unwrap().len()).sum();
        let joined = read_as(names[0], &names.map(sample).concat()).unwrap();
        let last = &joined[joined.len() - parts / 3 - 1000..];
        assert!(joined.len() + 500 >= parts && likeness(last, 2000) > 0.9, "{names:?}: {} of {parts}", joined.len());
    }
}

#[test]
fn an_unreadable_file_is_named_with_its_cause() {
    for (name, bytes, cause) in [
        ("it's.wav", sample("unsupported.amr"), r#"(it is AMR). To convert it: ffmpeg -i "/"#),
        ("call.g729", vec![7; 800], "ffmpeg -f g729 -i "),
        ("call.gsm", vec![7; 800], "is not GSM"),
        ("call.wav", vec![], "is empty"),
        ("notes.wav", b"This is no audio at all.".into(), "not a supported"),
    ] {
        let message = read_as(name, &bytes).unwrap_err();
        assert!(message.contains(name) && message.contains(cause), "{message}");
    }
    assert!(read_samples(Path::new("absent.wav"), 1).unwrap_err().to_string().starts_with("absent.wav: No such file"));
}
