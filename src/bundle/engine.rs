//! A bundle's sources of evidence. Their log-likelihood ratios are added.

use serde::{Deserialize, Serialize};

use crate::embedding::EmbeddingEngine;
use crate::features::FrontEndSettings;
use crate::gmm::GmmEngine;

#[derive(Clone, Serialize, Deserialize)]
pub struct Engine {
    pub gmm: GmmEngine,
    pub embedding: Option<EmbeddingEngine>,
}

impl Engine {
    pub fn new(mut gmm: GmmEngine, embedding: Option<EmbeddingEngine>) -> Self {
        gmm.front_end.keeps_audio = embedding.is_some();
        Self { gmm, embedding }
    }

    pub fn front_end(&self) -> &FrontEndSettings {
        &self.gmm.front_end
    }

    pub(super) fn is_valid(&self) -> bool {
        self.gmm.is_valid()
            && self.front_end().keeps_audio == self.embedding.is_some()
            && self.embedding.as_ref().is_none_or(EmbeddingEngine::is_valid)
    }
}
