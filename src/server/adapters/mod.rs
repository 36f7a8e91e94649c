//! Adapters for phone systems. Each owns its settings and authentication, turns its protocol into a call's audio,
//! and may turn the call's events into replies. To add one, write its module and list it in [`KINDS`].

pub mod adapter;
mod asterisk;
mod audiohook;
mod audiosocket;
mod parameters;
pub mod phone_call;
mod siprec;
mod twilio;
mod websocket;

use adapter::{Adapter, Configured, Settings};
pub use audiosocket::AudioSocket;
use clap::{ArgMatches, Command};

const KINDS: &[Kind] = &[
    Kind::of::<asterisk::AsteriskSettings>(),
    Kind::of::<audiohook::AudioHookSettings>(),
    Kind::of::<audiosocket::AudioSocketSettings>(),
    Kind::of::<siprec::SiprecSettings>(),
    Kind::of::<twilio::TwilioSettings>(),
];

/// One implementation of [`Settings`], with its type erased so that all can be listed together.
struct Kind {
    name: &'static str,
    add_flags: fn(Command) -> Command,
    adapter: fn(&ArgMatches) -> Configured,
}

impl Kind {
    const fn of<S: Settings>() -> Self {
        Self { name: S::NAME, add_flags: S::augment_args, adapter: |matches| S::from_arg_matches(matches)?.adapter() }
    }
}

pub fn names() -> impl Iterator<Item = &'static str> {
    KINDS.iter().map(|kind| kind.name)
}

/// The flags of every adapter, to be flattened into a command.
pub struct AdapterSettings(ArgMatches);

impl AdapterSettings {
    /// Returns the adapters that are turned on.
    pub fn adapters(&self) -> anyhow::Result<Vec<Box<dyn Adapter>>> {
        KINDS.iter().filter_map(|kind| (kind.adapter)(&self.0).transpose()).collect()
    }
}

impl clap::Args for AdapterSettings {
    fn augment_args(command: Command) -> Command {
        KINDS.iter().fold(command, |command, kind| (kind.add_flags)(command))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for AdapterSettings {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(matches.clone()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.0.clone_from(matches);
        Ok(())
    }
}
