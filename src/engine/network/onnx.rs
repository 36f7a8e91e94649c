//! Runs an ONNX speaker network on telephone speech.

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use ndarray::{Array1, Axis};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use rten::{Model, ModelOptions, RunOptions, ThreadPool, ValueView};
use serde::{Deserialize, Serialize};

use super::family::{Family, NetworkError};
use super::segments::SEGMENT_SAMPLES;
use crate::audio::{Resampler, SAMPLE_RATE};
use crate::features::{LOG_MEL_BANDS, LogMel};
use crate::simd::{dot, sum};

pub const LARGEST_NETWORK_BYTES: usize = 224 << 20;
const DIMENSIONS: std::ops::RangeInclusive<usize> = 8..=1024;
/// Speech is brought to this root mean square, so that the dither stands the same below any caller.
const LEVEL: f32 = 0.05;
/// Above the telephone band there is nothing, and the logarithm of nothing is noise that the network never
/// heard in training. A faint hiss, 45 dB below the speech, gives those bands a floor.
const DITHER: f32 = 5e-4;

/// rten takes every core unless it is given threads. Each run borrows one, so callers set the parallelism.
static IDLE_THREADS: Mutex<Vec<Arc<ThreadPool>>> = Mutex::new(Vec::new());

/// A loaded ONNX model. Its clones share the weights.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "Bytes", into = "Bytes")]
pub struct Network {
    loaded: Arc<Loaded>,
    dimension: usize,
}

struct Loaded {
    onnx: Bytes,
    model: Model,
    family: Family,
    filter_bank: LogMel,
}

impl From<Network> for Bytes {
    fn from(network: Network) -> Self {
        network.loaded.onnx.clone()
    }
}

impl TryFrom<Bytes> for Network {
    type Error = NetworkError;

    /// Also runs the network once, so that a call never meets one that cannot run.
    fn try_from(onnx: Bytes) -> Result<Self, NetworkError> {
        if onnx.len() > LARGEST_NETWORK_BYTES {
            return Err(NetworkError(format!("it is over the limit of {} MiB", LARGEST_NETWORK_BYTES >> 20)));
        }
        let model = ModelOptions::with_all_ops().prepack_weights(true).load(onnx.to_vec());
        let model = model.map_err(|cause| refusal(format!("it cannot be read as ONNX ({cause})")))?;
        let input = model.input_ids().first().and_then(|&id| model.node_info(id)?.name()).unwrap_or_default();
        let family = Family::of(input, |key| model.metadata().get(key))?;
        if model.input_ids().len() != 1 || model.output_ids().len() != 1 {
            return Err(refusal("it does not have one input and one output"));
        }
        let network =
            Self { loaded: Arc::new(Loaded { onnx, model, family, filter_bank: family.filter_bank() }), dimension: 0 };
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let noise: Vec<f32> = (0..SEGMENT_SAMPLES).map(|n| rng.random_range(-1.0..1.0) * (n % 999) as f32).collect();
        match network.run(&network.prepared(&noise))?.len() {
            dimension if DIMENSIONS.contains(&dimension) => Ok(Self { dimension, ..network }),
            dimension => Err(refusal(format!("its output has {dimension} values"))),
        }
    }
}

fn refusal(cause: impl ToString) -> NetworkError {
    NetworkError(cause.to_string())
}

impl Network {
    pub fn dimension(&self) -> usize {
        self.dimension
    }

    /// The embedding of some telephone speech, at unit length.
    pub fn embed(&self, samples: &[f32]) -> Array1<f32> {
        // A failure ends the one call or job. Going on without the embedding would decide on weaker evidence.
        unit(&self.run(&self.prepared(samples)).expect("it ran on as much audio when it was loaded"))
    }

    fn prepared(&self, samples: &[f32]) -> Vec<f32> {
        let offset = sum(samples) / samples.len() as f32;
        let centred: Vec<f32> = samples.iter().map(|sample| sample - offset).collect();
        let gain = LEVEL / (dot(&centred, &centred) / centred.len() as f32).sqrt().max(1e-9);
        let (mut resampler, mut wide) = (Resampler::new(SAMPLE_RATE, self.loaded.family.rate), Vec::new());
        resampler.push(&centred, &mut wide);
        resampler.finish(&mut wide);
        let mut rng = ChaCha8Rng::seed_from_u64(0);
        wide.into_iter().map(|sample| gain * sample + rng.random_range(-DITHER..DITHER)).collect()
    }

    /// The network's own output, for samples that are already at its rate.
    pub fn run(&self, samples: &[f32]) -> Result<Array1<f32>, NetworkError> {
        let mut features = self.loaded.filter_bank.frames(samples);
        features -= &features.mean_axis(Axis(0)).ok_or_else(|| refusal("it was given no audio"))?;
        let values = features.as_slice().expect("rows are contiguous");
        let input = ValueView::from_shape([1, features.nrows(), LOG_MEL_BANDS], values).expect("that is their shape");

        let idle = || IDLE_THREADS.lock().expect("nothing panics under this lock");
        let thread = idle().pop().unwrap_or_else(|| Arc::new(ThreadPool::with_num_threads(1)));
        let options = RunOptions::default().with_thread_pool(Some(Arc::clone(&thread)));
        // A rayon worker that waited on another pool would start other tasks meanwhile, without bound.
        let output =
            std::thread::scope(|scope| scope.spawn(|| self.loaded.model.run_one(input.into(), Some(options))).join());
        idle().push(thread);

        let output = output.map_err(|_| refusal("it cannot be run"))?;
        let output = output.map_err(|cause| refusal(format!("it cannot take {LOG_MEL_BANDS} mel bands ({cause})")))?;
        let (_, embedding) =
            output.into_shape_vec::<f32, 2>().map_err(|_| refusal("its output is not a row of floats"))?;
        let is_finite = embedding.iter().all(|value| value.is_finite());
        is_finite.then(|| embedding.into()).ok_or_else(|| refusal("its output is not finite"))
    }
}

pub(super) fn unit(vector: &Array1<f32>) -> Array1<f32> {
    vector / vector.dot(vector).sqrt().max(f32::MIN_POSITIVE)
}
