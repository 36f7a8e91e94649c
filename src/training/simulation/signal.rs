//! Levels, filters and short-time spectra, which the simulated conditions are built from.

use std::cell::RefCell;
use std::f32::consts::PI;
use std::sync::Arc;

use realfft::num_complex::Complex32;
use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};

/// Samples in a second.
pub const RATE: f32 = crate::audio::SAMPLE_RATE as f32;
/// The root mean square at which speech enters and leaves a condition.
pub const SPEECH_LEVEL: f32 = 0.04;
/// A frequency response is given at this many frequencies, about 4 Hz apart.
const RESPONSE_POINTS: usize = 1024;

thread_local! {
    static PLANNER: RefCell<RealFftPlanner<f32>> = RefCell::new(RealFftPlanner::new());
}

pub fn amplitude(decibels: f32) -> f32 {
    10f32.powf(decibels / 20.0)
}

pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    // Separate sums let the compiler use vectors.
    let length = a.len().min(b.len());
    let ((a, a_rest), (b, b_rest)) = (a[..length].as_chunks::<8>(), b[..length].as_chunks::<8>());
    let sums = a.iter().zip(b).fold([0.0; 8], |sums, (a, b)| std::array::from_fn(|n| sums[n] + a[n] * b[n]));
    sums.iter().sum::<f32>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>()
}

pub fn root_mean_square(samples: &[f32]) -> f32 {
    (dot(samples, samples) / samples.len().max(1) as f32).sqrt().max(1e-9)
}

pub fn at_speech_level(mut samples: Vec<f32>) -> Vec<f32> {
    let gain = SPEECH_LEVEL / root_mean_square(&samples);
    samples.iter_mut().for_each(|sample| *sample *= gain);
    samples
}

/// Adds `background` at a signal-to-noise ratio of `snr_db`.
pub fn mixed(mut speech: Vec<f32>, background: &[f32], snr_db: f32) -> Vec<f32> {
    let gain = root_mean_square(&speech) / root_mean_square(background) / amplitude(snr_db);
    speech.iter_mut().zip(background).for_each(|(sample, added)| *sample += gain * added);
    speech
}

pub fn interpolated(values: &[f32], position: f32) -> f32 {
    let (below, share) = (position as usize, position.fract());
    values[below] * (1.0 - share) + values[below + 1] * share
}

/// A real Fourier transform of one size, and its inverse.
struct Transform {
    forward: Arc<dyn RealToComplex<f32>>,
    inverse: Arc<dyn ComplexToReal<f32>>,
    signal: Vec<f32>,
    bins: Vec<Complex32>,
    scratch: Vec<Complex32>,
}

impl Transform {
    fn new(size: usize) -> Self {
        let (forward, inverse) =
            PLANNER.with_borrow_mut(|plans| (plans.plan_fft_forward(size), plans.plan_fft_inverse(size)));
        let scratch = vec![Complex32::ZERO; forward.get_scratch_len().max(inverse.get_scratch_len())];
        Self { signal: forward.make_input_vec(), bins: forward.make_output_vec(), scratch, forward, inverse }
    }

    /// Pads `samples` with zeros.
    fn analyse(&mut self, samples: impl Iterator<Item = f32>) -> &mut [Complex32] {
        self.signal.fill(0.0);
        self.signal.iter_mut().zip(samples).for_each(|(slot, sample)| *slot = sample);
        self.forward.process_with_scratch(&mut self.signal, &mut self.bins, &mut self.scratch).expect("sized for it");
        &mut self.bins
    }

    fn synthesise(&mut self) -> impl Iterator<Item = f32> {
        let size = self.signal.len();
        (self.bins[0].im, self.bins[size / 2].im) = (0.0, 0.0);
        self.inverse.process_with_scratch(&mut self.bins, &mut self.signal, &mut self.scratch).expect("sized for it");
        self.signal.iter().map(move |sample| sample / size as f32)
    }
}

/// A finite impulse response.
pub struct Filter {
    taps: Vec<f32>,
    /// The taps before the main one, whose delay is taken off so that timing is kept.
    delay: usize,
}

impl Filter {
    pub fn causal(taps: Vec<f32>) -> Self {
        Self { taps, delay: 0 }
    }

    /// The zero-phase filter with this `gain` at each frequency in hertz.
    pub fn with_response(gain: impl Fn(f32) -> f32) -> Self {
        let mut transform = Transform::new(2 * RESPONSE_POINTS);
        for (point, bin) in transform.bins.iter_mut().enumerate().take(RESPONSE_POINTS).skip(1) {
            bin.re = gain(point as f32 / RESPONSE_POINTS as f32 * RATE / 2.0);
        }
        let mut taps: Vec<f32> = transform.synthesise().collect();
        taps.rotate_right(RESPONSE_POINTS);
        Self { taps, delay: RESPONSE_POINTS }
    }

    /// Convolves by overlap-add, and keeps the length.
    pub fn apply(&self, samples: &[f32]) -> Vec<f32> {
        let size = (4 * self.taps.len()).next_power_of_two();
        let (mut transform, step) = (Transform::new(size), size - self.taps.len());
        let response = transform.analyse(self.taps.iter().copied()).to_vec();
        let mut output = vec![0.0; samples.len() + size];
        for (index, block) in samples.chunks(step).enumerate() {
            transform.analyse(block.iter().copied()).iter_mut().zip(&response).for_each(|(bin, gain)| *bin *= gain);
            output[index * step..].iter_mut().zip(transform.synthesise()).for_each(|(sum, sample)| *sum += sample);
        }
        output[self.delay..][..samples.len()].to_vec()
    }
}

/// Lets `edit` change the spectrum of each half-overlapping frame in turn. White noise gives bins of its own power.
pub fn edit_spectra(samples: &[f32], frame_length: usize, mut edit: impl FnMut(&mut [Complex32])) -> Vec<f32> {
    let (hop, mut transform) = (frame_length / 2, Transform::new(frame_length));
    // The squares of overlapping sine windows add up to 1.
    let window: Vec<f32> = (0..frame_length).map(|n| (PI * (n as f32 + 0.5) / frame_length as f32).sin()).collect();
    let scale = (hop as f32).sqrt();
    let padded = [&vec![0.0; hop], samples].concat();
    let mut output = vec![0.0; padded.len()];
    for start in (0..padded.len()).step_by(hop) {
        edit(transform.analyse(padded[start..].iter().zip(&window).map(|(sample, weight)| sample * weight / scale)));
        for ((sum, sample), weight) in output[start..].iter_mut().zip(transform.synthesise()).zip(&window) {
            *sum += sample * weight * scale;
        }
    }
    output.split_off(hop)
}
