//! Prints the speech detector's view of each audio file, as one JSON object a line. Its cues are null for a
//! tenth of a second with nothing to hear.
//! `assets/fitting/speech_detector.py` fits and measures the detector with it.

use std::path::PathBuf;

use voicegate::audio::read_samples;
use voicegate::features::{speech_cues, speech_mask};

fn main() -> anyhow::Result<()> {
    for path in std::env::args_os().skip(1).map(PathBuf::from) {
        let samples = read_samples(&path, usize::MAX)?;
        let mask = speech_mask(&samples);
        let speech = mask.iter().filter(|&&is_speech| is_speech).count();
        println!("{}", serde_json::json!({"frames": mask.len(), "speech": speech, "cues": speech_cues(&samples)}));
    }
    Ok(())
}
