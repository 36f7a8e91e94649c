//! Checks that watch a call's speech and evidence, and can delay or veto its verdict.

mod agents;
mod audio_quality;
mod faint_voice;
mod replay;
mod set;
mod signal;
mod speaker_change;
mod tampering;
mod watchlist;

pub use agents::{AGENT_FALSE_ALARM_RATE, Agents, MOST_AGENTS, agents_opening};
pub use set::{Account, SignalSettings, Signals};
pub use signal::{Alert, CallSoFar, Proposal, ScoredBlock, Verdict};
pub use watchlist::{Finding, MOST_FRAUDSTERS, Screening, Watchlist};
