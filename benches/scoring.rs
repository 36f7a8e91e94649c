//! Times scoring beside a peer, on one core and the same speech: scoring AUDIO_FILE PEER_COMMAND...
//!
//! The peer's command is given the file, and prints `{"whole": seconds of audio per CPU second}`.
//! Here the file is cut into continuous calls of mu-law, each with a claim of its own. The claims are hard ones, so
//! most short calls are undecided when they end, and their speech is scored about three times.

use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Context;
use voicegate::audio::{AudioFormat, Encoding, SAMPLE_RATE, read_samples};
use voicegate::bundle::BundleFile;
use voicegate::call::{Call, CallSettings, Event};
use voicegate::claim::OwnPool;

const SECOND: usize = SAMPLE_RATE as usize;
const CALL_SECONDS: [usize; 2] = [12, 60];
const RUNS: usize = 3;

/// Seconds of audio per second, and the share of it that was scored as speech.
fn speed(bundle: &Arc<BundleFile>, audio: &[u8], call_seconds: usize) -> anyhow::Result<(f64, f64)> {
    let format = AudioFormat::new(Encoding::MuLaw, SAMPLE_RATE, 1, None)?;
    let (began, mut scores) = (Instant::now(), 0);
    for (audio, claimed) in audio.chunks(call_seconds * SECOND).zip(bundle.pool.iter().cycle()) {
        let mut call = Call::new(Arc::clone(bundle), CallSettings { continuous: true, ..CallSettings::new(format) });
        call.handle_claim(Ok(OwnPool::default().claim(bundle, None, claimed).into()));
        audio.chunks(SECOND).try_for_each(|second| call.handle_audio(second))?;
        call.handle_end();
        scores += std::iter::from_fn(|| call.poll_event()).filter(|event| matches!(event, Event::Score(_))).count();
    }
    let seconds = (audio.len() / SECOND) as f64;
    Ok((seconds / began.elapsed().as_secs_f64(), 0.5 * scores as f64 / seconds))
}

fn main() -> anyhow::Result<()> {
    let args: Vec<String> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    let [file, peer, peer_args @ ..] = &args[..] else { anyhow::bail!("usage: scoring AUDIO_FILE PEER_COMMAND...") };
    let samples = read_samples(Path::new(file), usize::MAX)?;
    let audio: Vec<u8> =
        samples.iter().map(|sample| audio_codec_algorithms::encode_ulaw((sample * 32768.0) as i16)).collect();

    let printed: serde_json::Value =
        serde_json::from_slice(&Command::new(peer).args(peer_args).arg(file).output()?.stdout)?;
    let theirs = printed["whole"].as_f64().context("the peer printed no `whole` figure")?;
    println!("peer: {theirs:.0} s of audio a second");

    let bundle = Arc::new(BundleFile::starter());
    for seconds in CALL_SECONDS {
        let runs: Vec<_> = (0..RUNS).map(|_| speed(&bundle, &audio, seconds)).collect::<Result<_, _>>()?;
        let (ours, speech_share) = runs.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)).context("no runs")?;
        let (percent, ratio) = (100.0 * speech_share, ours / theirs);
        println!("{seconds} s calls: {ours:.0} s of audio a second, {percent:.0}% of it speech, ratio {ratio:.1}");
    }
    Ok(())
}
