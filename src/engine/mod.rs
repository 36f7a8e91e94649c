//! From speech to each model's log-likelihood. Only training and the bundle's formats look inside an [`Engine`].

mod accumulator;
mod fusion;
pub mod gmm;
pub mod network;

pub use accumulator::{Accumulator, SlowResult, SlowWork, Totals};
pub use fusion::{Engine, ModelledSpeech, SpeakerModel};
