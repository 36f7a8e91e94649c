//! Each layout that a bundle file has had.
//!
//! Postcard names no fields, so any change to a struct changes its layout. A released format therefore has frozen
//! types of its own, and one conversion into the live ones. Only the unreleased format is the live types themselves.

mod format_1;
mod from_1;

use super::contents::Bundle;

/// The format that is written.
pub const FORMAT: u32 = 2;

type Reader = fn(&[u8]) -> Option<Bundle>;

pub fn reader(format: u32) -> Option<Reader> {
    match format {
        1 => Some(|body| from_1::convert(postcard::from_bytes(body).ok()?)),
        FORMAT => Some(|body| postcard::from_bytes(body).ok()),
        _ => None,
    }
}
