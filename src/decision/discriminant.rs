//! Kernel discriminants: equation 17, fitted as a Fisher discriminant.

use nalgebra::{DMatrix, DVector};
use ndarray::{Array1, Array2, ArrayView2, Axis, concatenate};
use serde::{Deserialize, Serialize};

use super::rates::{Costs, ScoreSet};

/// RBF widths to try, as multiples of the vectors' root-mean-square distance from their centre.
const WIDTHS: [f32; 4] = [0.5, 1.0, 2.0, 4.0];
const RIDGES: [f64; 3] = [1e-5, 1e-3, 1e-1];

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Kernel {
    /// Equation 24.
    Dot,
    /// Equation 26.
    Rbf { width: f32 },
}

impl Kernel {
    /// The kernel of each row of `vectors` with each row of `support`.
    fn between(self, vectors: ArrayView2<f32>, support: ArrayView2<f32>) -> Array2<f64> {
        let (vectors, support) = (vectors.mapv(f64::from), support.mapv(f64::from));
        let products = vectors.dot(&support.t());
        let Self::Rbf { width } = self else { return products };
        let squares = |rows: &Array2<f64>| rows.pow2().sum_axis(Axis(1));
        let distances = -2.0 * products + squares(&support) + squares(&vectors).insert_axis(Axis(1));
        (distances / (-2.0 * f64::from(width).powi(2))).exp()
    }
}

/// Characteristic vectors of each class, one to a row.
#[derive(Clone)]
pub struct Examples {
    pub genuine: Array2<f32>,
    pub impostors: Array2<f32>,
}

impl Examples {
    /// Every vector has `dimension` elements.
    pub fn collect(dimension: usize, vectors: impl Iterator<Item = (bool, Vec<f32>)>) -> Self {
        let mut examples = Self { genuine: Array2::zeros((0, dimension)), impostors: Array2::zeros((0, dimension)) };
        for (is_genuine, vector) in vectors {
            let class = if is_genuine { &mut examples.genuine } else { &mut examples.impostors };
            class.push_row(vector.as_slice().into()).expect("one dimension");
        }
        examples
    }

    pub fn join(&self, other: &Self) -> Self {
        Self {
            genuine: concatenate![Axis(0), self.genuine, other.genuine],
            impostors: concatenate![Axis(0), self.impostors, other.impostors],
        }
    }

    pub fn all(&self) -> Array2<f32> {
        concatenate![Axis(0), self.genuine, self.impostors]
    }

    /// At most `each` of each class, evenly spaced.
    pub fn thinned(&self, each: usize) -> Self {
        let thin = |rows: &Array2<f32>| {
            let kept = each.min(rows.nrows());
            rows.select(Axis(0), &(0..kept).map(|n| n * rows.nrows() / kept).collect::<Vec<_>>())
        };
        Self { genuine: thin(&self.genuine), impostors: thin(&self.impostors) }
    }
}

/// High for the claimed speaker, and low for an impostor.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Discriminant {
    pub(crate) kernel: Kernel,
    pub(crate) support: Array2<f32>,
    pub(crate) weights: Array1<f64>,
    pub(crate) bias: f64,
}

impl Discriminant {
    pub fn is_valid(&self, dimension: usize) -> bool {
        self.support.dim() == (self.weights.len(), dimension)
            && self.support.is_standard_layout()
            && (f64::from(self.support.sum()) + self.weights.sum() + self.bias).is_finite()
            && !matches!(self.kernel, Kernel::Rbf { width } if !width.is_normal())
    }

    pub fn scores(&self, vectors: ArrayView2<f32>) -> Array1<f64> {
        self.kernel.between(vectors, self.support.view()).dot(&self.weights) + self.bias
    }

    /// The kernel Fisher discriminant, equations 18 to 20, scaled to put the class means at 1 and -1.
    ///
    /// The paper expands it over every example; fewer rows in `support` make it cheaper to score.
    /// `ridge` is relative to the mean of the within-class scatter's diagonal.
    pub fn fisher(examples: &Examples, support: Array2<f32>, kernel: Kernel, ridge: f64) -> Self {
        let [(genuine_mean, genuine_scatter), (impostor_mean, impostor_scatter)] =
            [&examples.genuine, &examples.impostors].map(|class| {
                let columns = kernel.between(class.view(), support.view());
                let mean = columns.sum_axis(Axis(0)) / class.nrows() as f64;
                let centred = columns - &mean;
                (mean, centred.t().dot(&centred))
            });
        let (scatter, gap, size) =
            (genuine_scatter + impostor_scatter, &genuine_mean - &impostor_mean, support.nrows());
        let ridge = DMatrix::identity(size, size) * (ridge * scatter.diag().sum() / size as f64).max(1e-12);
        let scatter = DMatrix::from_iterator(size, size, scatter) + ridge;
        // M has rank one, so the leading eigenvector of N⁻¹M is N⁻¹(η₀ - η₁).
        let solved = scatter.cholesky().expect("positive definite").solve(&DVector::from_vec(gap.to_vec()));
        let mut weights = Array1::from_iter(solved.iter().copied());
        weights *= 2.0 / weights.dot(&gap);
        let bias = -weights.dot(&(genuine_mean + impostor_mean)) / 2.0;
        Self { kernel, support: support.as_standard_layout().into_owned(), weights, bias }
    }
}

/// A Fisher discriminant whose kernel width and ridge are those that do best across two folds.
/// `tuned` takes the examples, the kernel and the ridge.
pub fn cross_validated(
    folds: &[Examples; 2],
    is_rbf: bool,
    tuned: impl Fn(&Examples, Kernel, f64) -> Discriminant,
) -> Discriminant {
    let all = folds[0].join(&folds[1]);
    let radius = all.all().var_axis(Axis(0), 0.0).sum().sqrt();
    let kernels =
        if is_rbf { WIDTHS.map(|width| Kernel::Rbf { width: width * radius }).to_vec() } else { vec![Kernel::Dot] };
    let held_out_cost = |kernel, ridge| -> f64 {
        let cost = |(fit, test): (&Examples, &Examples)| {
            let discriminant = tuned(fit, kernel, ridge);
            let scores = |class: &Array2<f32>| discriminant.scores(class.view()).to_vec();
            ScoreSet::new(scores(&test.genuine), scores(&test.impostors)).minimum_cost(Costs::ISCSLP).0
        };
        cost((&folds[0], &folds[1])) + cost((&folds[1], &folds[0]))
    };
    let settings = kernels.iter().flat_map(|&kernel| RIDGES.map(|ridge| (held_out_cost(kernel, ridge), kernel, ridge)));
    let (_, kernel, ridge) = settings.min_by(|a, b| a.0.total_cmp(&b.0)).expect("there are settings");
    tuned(&all, kernel, ridge)
}
