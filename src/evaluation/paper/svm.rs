//! The paper's other way to fit a kernel discriminant.

use libsvm_rs::{KernelType, SvmNode, SvmParameter, SvmProblem, SvmType};
use ndarray::{Array1, Axis};

use crate::decision::{Discriminant, Examples, Kernel};

/// The support vector machine, equations 22 and 23, with `penalty` as the bound on each coefficient.
pub fn support_vector_machine(examples: &Examples, kernel: Kernel, penalty: f64) -> Discriminant {
    let vectors = examples.all();
    let node = |(&value, index): (&f32, i32)| SvmNode { index, value: value.into() };
    let problem = SvmProblem {
        // The first label seen gets the positive side.
        labels: (0..vectors.nrows()).map(|row| if row < examples.genuine.nrows() { 1.0 } else { -1.0 }).collect(),
        instances: vectors.rows().into_iter().map(|row| row.iter().zip(1..).map(node).collect()).collect(),
    };
    let (kernel_type, gamma) = match kernel {
        Kernel::Dot => (KernelType::Linear, 0.0),
        Kernel::Rbf { width } => (KernelType::Rbf, 0.5 / f64::from(width).powi(2)),
    };
    libsvm_rs::set_quiet(true);
    let parameters =
        SvmParameter { svm_type: SvmType::CSvc, kernel_type, gamma, c: penalty, eps: 1e-5, ..Default::default() };
    let model = libsvm_rs::train::svm_train(&problem, &parameters);
    let rows: Vec<usize> = model.sv_indices.iter().map(|from_one| from_one - 1).collect();
    let support = vectors.select(Axis(0), &rows).as_standard_layout().into_owned();
    Discriminant { kernel, support, weights: Array1::from(model.sv_coef[0].clone()), bias: -model.rho[0] }
}
