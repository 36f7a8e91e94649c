//! Logistic regression with the classes weighted equally, so that its output is a log-likelihood ratio.

use nalgebra::{DMatrix, DVector, SMatrix, SVector};

const NEWTON_STEPS: usize = 30;
/// Keeps the weights finite where a small corpus can be separated perfectly.
const RIDGE: f64 = 1e-4;

/// Weights for `N` inputs, none negative among the first `rising`. A constant input gives the bias.
pub fn fit_logistic<const N: usize>(examples: &[(bool, [f32; N])], rising: usize) -> [f32; N] {
    let mut is_free = [true; N];
    loop {
        let weights = newton(examples, is_free);
        match (0..rising).filter(|&input| weights[input] < 0.0).min_by(|&a, &b| weights[a].total_cmp(&weights[b])) {
            Some(input) => is_free[input] = false,
            None => return weights,
        }
    }
}

fn newton<const N: usize>(examples: &[(bool, [f32; N])], is_free: [bool; N]) -> [f32; N] {
    let genuine = examples.iter().filter(|example| example.0).count();
    let shares = [examples.len() - genuine, genuine].map(|count| 0.5 / count as f64);
    let mut weights = SVector::<f64, N>::zeros();
    for _ in 0..NEWTON_STEPS {
        let (mut gradient, mut hessian) = (RIDGE * weights, RIDGE * SMatrix::<f64, N, N>::identity());
        for (is_genuine, inputs) in examples {
            let inputs = SVector::<f64, N>::from_fn(|i, _| if is_free[i] { inputs[i].into() } else { 0.0 });
            let (chance, share) = (1.0 / (1.0 + (-weights.dot(&inputs)).exp()), shares[usize::from(*is_genuine)]);
            gradient += share * (chance - f64::from(*is_genuine)) * inputs;
            hessian += share * chance * (1.0 - chance) * inputs * inputs.transpose();
        }
        let hessian = DMatrix::from_column_slice(N, N, hessian.as_slice()).cholesky().expect("positive definite");
        let step = hessian.solve(&DVector::from_column_slice(gradient.as_slice()));
        weights -= SVector::<f64, N>::from_column_slice(step.as_slice());
        if step.amax() < 1e-4 {
            break;
        }
    }
    std::array::from_fn(|input| weights[input] as f32)
}

#[cfg(test)]
mod tests {
    use rand::rngs::ChaCha8Rng;
    use rand::{RngExt, SeedableRng};
    use rand_distr::StandardNormal;

    use super::*;

    #[test]
    fn it_finds_the_true_ratio_of_two_gaussians_and_keeps_rising_inputs_from_falling() {
        let mut rng = ChaCha8Rng::seed_from_u64(3);
        let mut draw = |mean: f32| mean + rng.sample::<f32, _>(StandardNormal);
        let examples: Vec<_> = (0..40_000)
            .map(|n| n % 5 == 0)
            .map(|is_genuine| (is_genuine, [draw(2.0 * f32::from(is_genuine)), draw(-f32::from(is_genuine)), 1.0]))
            .collect();

        let [slope, falling, bias] = fit_logistic(&examples, 2);

        assert!((slope - 2.0).abs() < 0.06 && (bias + 2.0).abs() < 0.08, "{slope} {bias}");
        assert_eq!(falling, 0.0);
    }
}
