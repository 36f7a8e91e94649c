//! Layout 2, in postcard.

use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Fingerprint {
    /// One for each 10 ms of speech.
    pub hashes: Vec<u32>,
    /// One for each 20 ms. Speech from layout 1 has none.
    pub contours: Vec<u32>,
}

/// Of the enrolment, of accepted calls and of inconclusive ones.
#[derive(Serialize, Deserialize)]
pub struct Fingerprints(pub [Fingerprint; 3]);
