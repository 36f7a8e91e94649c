//! Prints results and progress, and writes result files.

pub mod events;
pub mod printer;
pub mod progress;
pub mod staged_file;
pub mod words;
