//! Turns a false-accept rate into a threshold.
//!
//! How high impostors reach depends on circumstances: a noisy line lowers every score, and callers who
//! share a set-up or a script raise each other's. A quantile regression follows that, so that the rate
//! holds in each kind of call and not just on average.

use ndarray::{Array1, Array2, Axis};
use serde::{Deserialize, Serialize};

use super::cohort::Cohort;
use super::evidence::{Evidence, Novelty, mean_and_deviation};

const CUES: usize = 10;
/// The share of impostors' looks above the fitted quantile.
const TAIL_SHARE: f32 = 0.01;
const DESCENT_STEPS: usize = 300;
/// A cue far outside what training saw lowers the threshold no more than at this many deviations.
const MOST_LENIENT_DEVIATIONS: f32 = 1.5;
/// Early looks are the least reliable, so they get less of the false-accept budget: the threshold
/// is this much higher at the start, and reaches its level by the given speech.
const EARLY_SURCHARGE: f32 = 1.5;
const SURCHARGED_FRAMES: f32 = 800.0;
/// A threshold is read from the calibration calls only where this many impostors passed it.
const FEWEST_IN_TAIL: usize = 30;
const TAIL_POINTS: usize = 24;

/// All that is known at a look, but for how well the claimed model matches.
#[derive(Debug, Clone, Copy)]
pub struct Covariates {
    cues: [f32; CUES],
    surcharge: f32,
}

impl Covariates {
    pub fn new(evidence: &Evidence, cohort: &Cohort, novelty: Novelty) -> Self {
        let [misfit, sounds, offsets] = novelty.cues;
        let z_norm_scores: Vec<f32> = cohort.members.iter().map(|member| member.z_norm_score).collect();
        let ((call_mean, call_spread), (z_norm_mean, z_norm_spread)) =
            (mean_and_deviation(&evidence.cohort), mean_and_deviation(&z_norm_scores));
        let frames = evidence.frames as f32;
        Self {
            cues: [
                misfit,
                sounds,
                offsets,
                call_mean,
                call_spread,
                z_norm_mean,
                z_norm_spread,
                cohort.own_speaker_bias,
                evidence.ubm,
                frames.ln_1p(),
            ],
            surcharge: EARLY_SURCHARGE * (1.0 - frames / SURCHARGED_FRAMES).max(0.0),
        }
    }
}

/// The log-likelihood ratio at every look at which the call could have been accepted.
pub type ImpostorCall = Vec<(f32, Covariates)>;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Thresholds {
    pub(crate) centres: Array1<f32>,
    pub(crate) deviations: Array1<f32>,
    /// What each cue adds to the threshold, for each deviation.
    pub(crate) slopes: Array1<f32>,
    pub(crate) own_lines: Tail,
    pub(crate) shared_line: Option<Tail>,
}

impl Thresholds {
    pub fn fit(own_lines: &[ImpostorCall], shared_line: &[ImpostorCall]) -> Self {
        let calls = own_lines.iter().chain(shared_line);
        let looks: Vec<_> = calls.enumerate().map(|(n, call)| call[n % call.len()]).collect();
        let cues = Array2::from_shape_fn((looks.len(), CUES), |(look, cue)| looks[look].1.cues[cue]);
        let centres = cues.mean_axis(Axis(0)).expect("there are impostors");
        let deviations = cues.std_axis(Axis(0), 0.0).mapv(|deviation| deviation.max(f32::EPSILON));
        let slopes = quantile_slopes(&((cues - &centres) / &deviations), &looks.iter().map(|look| look.0).collect());
        let plane = Self { centres, deviations, slopes, own_lines: Tail(Vec::new()), shared_line: None };
        let shared_line = (!shared_line.is_empty()).then(|| plane.tail(shared_line));
        Self { own_lines: plane.tail(own_lines), shared_line, ..plane }
    }

    /// With a real deployment's calls in place of the simulated ones on a shared line.
    pub fn with_shared_line(&self, calls: &[ImpostorCall]) -> Self {
        Self { shared_line: Some(self.tail(calls)), ..self.clone() }
    }

    /// An impostor gets in by passing at any look, so levels are set on each call's best.
    pub fn tail(&self, calls: &[ImpostorCall]) -> Tail {
        let excess = |(ratio, circumstances): &(f32, Covariates)| ratio - self.allowance(circumstances);
        Tail::new(calls.iter().map(|call| call.iter().map(excess).fold(f32::MIN, f32::max)).collect())
    }

    pub fn is_valid(&self) -> bool {
        [&self.centres, &self.deviations, &self.slopes]
            .iter()
            .all(|values| values.len() == CUES && values.sum().is_finite())
            && self.deviations.iter().all(|&deviation| deviation > 0.0)
            && self.own_lines.is_valid()
            && self.shared_line.iter().all(Tail::is_valid)
    }

    /// The threshold in usual circumstances that holds `rate`, and `shared_rate` where all callers share a line.
    pub fn level(&self, rate: f64, shared_rate: f64) -> f32 {
        self.shared_line.iter().map(|tail| tail.level(shared_rate)).fold(self.own_lines.level(rate), f32::max)
    }

    /// The log-likelihood ratio that an accept needs.
    pub fn at(&self, level: f32, circumstances: &Covariates) -> f32 {
        // Whatever the rate allows, evidence that favours an impostor is never an accept.
        (level + self.allowance(circumstances)).max(0.0)
    }

    fn allowance(&self, circumstances: &Covariates) -> f32 {
        let effect = |cue: usize| {
            let (slope, standard) =
                (self.slopes[cue], (circumstances.cues[cue] - self.centres[cue]) / self.deviations[cue]);
            (slope * standard).max(-slope.abs() * MOST_LENIENT_DEVIATIONS)
        };
        (0..CUES).map(effect).sum::<f32>() + circumstances.surcharge
    }
}

/// `(log of a false-accept rate, its threshold in usual circumstances)`, by rising rate.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Tail(pub(crate) Vec<(f32, f32)>);

impl Tail {
    fn new(mut scores: Vec<f32>) -> Self {
        scores.sort_by(|a, b| b.total_cmp(a));
        let (count, first) = (scores.len() as f32, FEWEST_IN_TAIL.min(scores.len() / 4) as f32);
        let passed =
            (0..TAIL_POINTS).map(|point| first * (count / 2.0 / first).powf(point as f32 / (TAIL_POINTS - 1) as f32));
        Self(passed.map(|passed| ((passed / count).ln(), scores[passed as usize - 1])).collect())
    }

    fn is_valid(&self) -> bool {
        !self.0.is_empty() && self.0.iter().all(|(rate, threshold)| (rate + threshold).is_finite())
    }

    pub fn level(&self, rate: f64) -> f32 {
        let wanted = rate.ln() as f32;
        let above = self.0.partition_point(|&(rate, _)| rate <= wanted);
        let (rate, threshold) = self.0[above.saturating_sub(1)];
        match self.0.get(above) {
            // Past the measured tail: under a true ratio, each added nat cuts false accepts by about e or more.
            _ if above == 0 => threshold + (rate - wanted),
            Some(&(next_rate, next)) => threshold + (next - threshold) * (wanted - rate) / (next_rate - rate),
            None => threshold,
        }
    }
}

/// The slopes of the plane that leaves [`TAIL_SHARE`] of `targets` above it, by descent on the pinball loss.
fn quantile_slopes(inputs: &Array2<f32>, targets: &Array1<f32>) -> Array1<f32> {
    let mut slopes = Array1::zeros(inputs.ncols());
    let in_tail = ((TAIL_SHARE * targets.len() as f32) as usize).max(FEWEST_IN_TAIL).min(targets.len() / 4);
    for step in 0..DESCENT_STEPS {
        let excess = targets - inputs.dot(&slopes);
        let mut order: Vec<usize> = (0..targets.len()).collect();
        order.select_nth_unstable_by(in_tail, |&a, &b| excess[b].total_cmp(&excess[a]));
        // At the optimum the tail's inputs average zero, as all the inputs do.
        let lean = inputs.select(Axis(0), &order[..in_tail]).sum_axis(Axis(0)) / in_tail as f32;
        slopes.scaled_add(0.1 * (1.0 - step as f32 / DESCENT_STEPS as f32), &lean);
    }
    slopes
}
