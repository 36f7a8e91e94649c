//! Streaming speaker verification for call centres. `docs/design.md` has a map of these modules.

pub mod audio;
pub mod bundle;
pub mod call;
pub mod claim;
pub mod cli;
pub mod decision;
pub mod engine;
pub mod enrolment;
pub mod evaluation;
pub mod features;
pub mod ids;
pub mod server;
pub mod signals;
mod simd;
pub mod store;
pub mod text;
pub mod training;

/// Property tests give the same cases on every run. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` turn them into a fuzzer.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
