//! Times the fitting of a world model beside Kaldi's: training AUDIO_FILE KALDI_BIN_DIR [MIXTURES]
//!
//! Both get the same frames, size and iterations. A fifth of the speech is held out, to measure the likelihood on.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::Context;
use ndarray::{Array2, ArrayView2, Axis};
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use voicegate::audio::{SAMPLE_RATE, read_samples};
use voicegate::engine::gmm::{Gmm, ITERATIONS, fit_gmm};
use voicegate::features::{Cepstra, FrontEnd, FrontEndSettings, stacked};

const SESSION: usize = 12 * SAMPLE_RATE as usize;
const USUAL_MIXTURES: usize = 256;
const RUNS: usize = 5;

fn features(samples: &[f32]) -> Array2<f32> {
    let settings = FrontEndSettings::standard();
    let cepstra = Cepstra::new(&settings, 0);
    let session = |samples| cepstra.normalised(&FrontEnd::speech_in(&settings, samples));
    stacked(&samples.chunks(SESSION).map(session).collect::<Vec<_>>(), settings.views[0].dimension())
}

/// The seconds that it took, and the mixture.
fn fit(frames: ArrayView2<f32>, mixtures: usize, threads: usize) -> anyhow::Result<(f64, Gmm)> {
    let (pool, began) = (rayon::ThreadPoolBuilder::new().num_threads(threads).build()?, Instant::now());
    let gmm = pool.install(|| fit_gmm(frames, mixtures, &mut ChaCha8Rng::seed_from_u64(0)))?;
    Ok((began.elapsed().as_secs_f64(), gmm))
}

/// One matrix, as a binary Kaldi archive.
fn archive(frames: ArrayView2<f32>) -> Vec<u8> {
    let mut bytes = b"frames \0BFM ".to_vec();
    for size in [frames.nrows(), frames.ncols()] {
        bytes.push(4);
        bytes.extend((size as u32).to_le_bytes());
    }
    bytes.extend(frames.iter().flat_map(|value| value.to_le_bytes()));
    bytes
}

/// Kaldi's seconds on one core, and its mean log-likelihood on `held_out`.
fn kaldi(
    tools: &Path,
    frames: ArrayView2<f32>,
    held_out: ArrayView2<f32>,
    mixtures: usize,
) -> anyhow::Result<(f64, f64)> {
    let work = tempfile::tempdir()?;
    std::fs::write(work.path().join("frames"), archive(frames))?;
    std::fs::write(work.path().join("held-out"), archive(held_out))?;
    let run = |tool: &str, args: &str| {
        let mut command = Command::new(tools.join(tool));
        let ran = command.args(args.split(' ')).current_dir(&work).env("OPENBLAS_NUM_THREADS", "1").output()?;
        anyhow::ensure!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
        Ok(String::from_utf8(ran.stdout)?)
    };
    let job = format!("--num-gauss={mixtures} --num-iters={ITERATIONS} --num-frames={}", frames.nrows());
    let began = Instant::now();
    run("gmm-global-init-from-feats", &format!("{job} --num-threads=1 ark:frames ubm"))?;
    let seconds = began.elapsed().as_secs_f64();
    let printed = run("gmm-global-get-frame-likes", "--average=true ubm ark:held-out ark,t:-")?;
    Ok((seconds, printed.split_whitespace().last().context("Kaldi printed no likelihood")?.parse()?))
}

fn main() -> anyhow::Result<()> {
    let args: Vec<String> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    let [file, tools, rest @ ..] = &args[..] else {
        anyhow::bail!("usage: training AUDIO_FILE KALDI_BIN_DIR [MIXTURES]")
    };
    let mixtures = rest.first().map_or(Ok(USUAL_MIXTURES), |count| count.parse())?;
    let all = features(&read_samples(Path::new(file), usize::MAX)?);
    let (held_out, frames) = all.view().split_at(Axis(0), all.nrows() / 5);
    println!("{} frames of {}, {mixtures} mixtures, {ITERATIONS} iterations", frames.nrows(), frames.ncols());

    let ((mut one, gmm), mut two) = (fit(frames, mixtures, 1)?, f64::MAX);
    for _ in 0..RUNS {
        (one, two) = (one.min(fit(frames, mixtures, 1)?.0), two.min(fit(frames, mixtures, 2)?.0));
    }
    let likelihood = gmm.log_likelihood(held_out) / held_out.nrows() as f64;
    println!("voicegate: {one:.2} s, held-out log-likelihood {likelihood:.3} a frame");
    println!("on two cores: {two:.2} s, {:.2} times as fast", one / two);

    let (seconds, likelihood) = kaldi(&Path::new(tools).canonicalize()?, frames, held_out, mixtures)?;
    println!("kaldi: {seconds:.2} s, held-out log-likelihood {likelihood:.3} a frame\nratio: {:.1}", seconds / one);
    Ok(())
}
