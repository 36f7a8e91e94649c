//! Prints results and progress, and writes result files.

mod advice;
pub mod events;
mod listed;
pub mod own_rate;
pub mod printer;
pub mod progress;
pub mod staged_file;
pub mod words;
