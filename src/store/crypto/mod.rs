//! Encryption at rest. A master key seals each row's own key, which seals that row's data.

pub mod key;
pub mod keyring;
pub mod master_keys;
pub mod purpose;
pub mod rotation;
pub mod sealing;
