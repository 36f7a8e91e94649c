//! One test binary, so that it links once.
#![allow(clippy::unwrap_used)]

mod access;
mod add_network;
mod audio;
mod calls;
mod commands;
mod conditions;
mod daemon;
mod deciding;
mod enrolment;
mod evaluation;
mod files;
mod gateway;
mod importing;
mod limits;
mod memory;
mod names;
mod networks;
mod pilot;
mod reference;
mod settings;
mod speech;
mod store;
mod support;
mod tls;
mod training;
mod wav;
