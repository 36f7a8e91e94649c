//! Error rates and detection costs of a set of scores. A score at the threshold is accepted.

use std::f64::consts::LN_2;

/// The weights of equation 31.
#[derive(Debug, Clone, Copy)]
pub struct Costs {
    miss: f64,
    false_accept: f64,
}

impl Costs {
    /// The paper's first setting: both costs 1, and a target prior of 0.5.
    pub const XM2VTS: Self = Self { miss: 0.5, false_accept: 0.5 };
    /// The paper's second setting: a miss costs 10, a false accept 1, and the target prior is 0.05.
    pub const ISCSLP: Self = Self { miss: 0.5, false_accept: 0.95 };
    pub const BOTH: [Self; 2] = [Self::XM2VTS, Self::ISCSLP];

    /// The cheapest threshold on a true log-likelihood ratio.
    pub fn bayes_threshold(self) -> f64 {
        (self.false_accept / self.miss).ln()
    }

    fn of(self, point: OperatingPoint) -> f64 {
        self.miss * point.miss + self.false_accept * point.false_accept
    }
}

#[derive(Debug, Clone, Copy)]
pub struct OperatingPoint {
    pub threshold: f64,
    pub miss: f64,
    pub false_accept: f64,
}

/// Scores in ascending order, each with its class and how many times it counts.
#[derive(Debug, Clone)]
pub struct ScoreSet(Vec<(f64, bool, f64)>);

impl ScoreSet {
    pub fn new(genuine: Vec<f64>, impostors: Vec<f64>) -> Self {
        let class = |scores: Vec<f64>, is_genuine| scores.into_iter().map(move |score| (score, is_genuine, 1.0));
        Self::weighted(class(genuine, true).chain(class(impostors, false)).collect())
    }

    /// From `(score, is genuine, weight)`. It is quickest where they are already in order.
    pub fn weighted(mut scores: Vec<(f64, bool, f64)>) -> Self {
        scores.sort_by(|a, b| a.0.total_cmp(&b.0));
        Self(scores)
    }

    fn total(&self, of_genuine: bool) -> f64 {
        self.0.iter().filter(|score| score.1 == of_genuine).map(|score| score.2).sum()
    }

    /// Every distinct trade-off, from accepting all to accepting none.
    pub fn operating_points(&self) -> impl Iterator<Item = OperatingPoint> {
        let (genuine, impostors) = (self.total(true), self.total(false));
        let (mut missed, mut stopped) = (0.0, 0.0);
        let points = self.0.chunk_by(|a, b| a.0 == b.0).map(move |ties| {
            let point = OperatingPoint {
                threshold: ties[0].0,
                miss: missed / genuine,
                false_accept: 1.0 - stopped / impostors,
            };
            for &(_, is_genuine, weight) in ties {
                *(if is_genuine { &mut missed } else { &mut stopped }) += weight;
            }
            point
        });
        points.chain([OperatingPoint { threshold: f64::MAX, miss: 1.0, false_accept: 0.0 }])
    }

    pub fn equal_error_rate(&self) -> f64 {
        self.operating_points().map(|point| point.miss.max(point.false_accept)).fold(1.0, f64::min)
    }

    /// The least cost, and the threshold that gives it.
    pub fn minimum_cost(&self, costs: Costs) -> (f64, f64) {
        let points = self.operating_points().map(|point| (costs.of(point), point.threshold));
        points.min_by(|a, b| a.0.total_cmp(&b.0)).expect("there is always a last point")
    }

    /// The cheapest threshold for each of [`Costs::BOTH`].
    pub fn best_thresholds(&self) -> [f64; 2] {
        Costs::BOTH.map(|costs| self.minimum_cost(costs).1)
    }

    pub fn actual_cost(&self, costs: Costs, threshold: f64) -> f64 {
        costs.of(self.operating_points().find(|point| point.threshold >= threshold).expect("the last point"))
    }

    /// The cost in bits of reading the scores as natural-log likelihood ratios. Saying nothing costs 1.
    pub fn cllr(&self) -> f64 {
        let (genuine, impostors) = (self.total(true), self.total(false));
        let nats = self.0.iter().map(|&(score, is_genuine, weight)| {
            let (against, total) = if is_genuine { (-score, genuine) } else { (score, impostors) };
            weight / total * (against.max(0.0) + (-against.abs()).exp().ln_1p())
        });
        nats.sum::<f64>() / (2.0 * LN_2)
    }
}
