//! The layouts of sealed values.
//!
//! Speech, fingerprints and keys cannot be made again, so every layout that they have had stays readable. To change
//! one, add its new type in a file beside `v1`, raise its `LAYOUT` in `durable`, and keep decoding the old number.

mod durable;
mod v1;
mod v2;
mod voiceprint;
