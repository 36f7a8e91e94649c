//! The policies that an operator gives names to.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, ensure};
use serde::Deserialize;

use crate::decision::{FalseAcceptRate, Policy};

/// What is left out is as in the daemon's own policy.
#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
struct Numbers {
    false_accept_rate: Option<f64>,
    min_speech_seconds: Option<f64>,
    max_speech_seconds: Option<f64>,
}

#[derive(Clone, Default, Deserialize)]
pub struct PolicyTable(BTreeMap<String, Numbers>);

impl PolicyTable {
    /// Reads a TOML inline table.
    pub fn parse(text: &str) -> Result<Self, String> {
        text.parse::<toml::Value>().and_then(toml::Value::try_into).map_err(|error| error.message().into())
    }

    /// Any client can ask for any name, so none may be looser than the daemon's `own` policy.
    pub fn tightening(self, own: Policy) -> anyhow::Result<BTreeMap<String, Policy>> {
        let policy = |numbers: Numbers| {
            let speech = |seconds: Option<f64>, usual| seconds.map_or(Ok(usual), Duration::try_from_secs_f64);
            let policy = Policy::new(
                numbers.false_accept_rate.map_or(Ok(own.false_accept_rate()), FalseAcceptRate::new)?,
                speech(numbers.min_speech_seconds, own.least_speech())?,
                speech(numbers.max_speech_seconds, own.most_speech())?,
            )?;
            ensure!(own.tightened(policy) == policy, "it is looser than the daemon's own, which must be the loosest");
            Ok(policy)
        };
        let named = |(name, numbers): (String, _)| {
            Ok((name.clone(), policy(numbers).with_context(|| format!("the policy {name:?}"))?))
        };
        self.0.into_iter().map(named).collect()
    }
}
