//! The daemon's settings, from flags, variables and the config file.

pub mod config_file;
pub mod daemon;
mod policies;
pub mod store;
