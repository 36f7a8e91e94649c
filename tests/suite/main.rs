//! One test binary, so that it links once.
#![allow(clippy::unwrap_used)]

mod calls;
mod commands;
mod daemon;
mod deciding;
mod enrolment;
mod evaluation;
mod files;
mod networks;
mod reference;
mod speech;
mod store;
mod support;
mod training;
