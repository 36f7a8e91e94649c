//! What a decision was made under, so that it can be explained later.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use sqlx::Row;
use sqlx::any::AnyRow;

use super::attempts::Allowance;
use crate::decision::{AudioDoubt, FalseAcceptRate, NamedPolicy, Policy};
use crate::ids::{CheckId, Holders};
use crate::store::database::columns::{Columns, json};
use crate::store::error::StoreError;

#[derive(Debug, Clone)]
pub struct DecisionContext {
    pub claim: Option<Holders>,
    /// Absent for a call's first check.
    pub check: Option<CheckId>,
    pub policy: NamedPolicy,
    pub transport: String,
    pub allowance: Option<Allowance>,
}

/// The stored JSON. Its names must not change.
#[derive(Serialize, Deserialize)]
struct Stored {
    claim: Option<String>,
    check: Option<String>,
    policy_name: Option<String>,
    false_accept_rate: f64,
    least_speech: Duration,
    most_speech: Duration,
    transport: String,
    allowance: Option<Allowance>,
    doubt: Option<String>,
}

impl DecisionContext {
    /// The decision's `doubt` has no column of its own, so it is kept here.
    pub(super) fn stored(&self, doubt: Option<AudioDoubt>) -> String {
        let NamedPolicy { name, policy } = self.policy.clone();
        json(&Stored {
            claim: self.claim.as_ref().map(Holders::to_string),
            check: self.check.as_ref().map(|check| check.as_str().into()),
            policy_name: name,
            false_accept_rate: policy.false_accept_rate().fraction(),
            least_speech: policy.least_speech(),
            most_speech: policy.most_speech(),
            transport: self.transport.clone(),
            allowance: self.allowance,
            doubt: doubt.map(|doubt| <&str>::from(doubt).into()),
        })
    }

    pub(super) fn read(row: &AnyRow) -> Result<Option<(Self, Option<AudioDoubt>)>, StoreError> {
        if row.try_get::<Option<String>, _>("context")?.is_none() {
            return Ok(None);
        }
        let stored: Stored = row.json("context")?;
        let rate = FalseAcceptRate::new(stored.false_accept_rate);
        let policy = rate.and_then(|rate| Policy::new(rate, stored.least_speech, stored.most_speech));
        let context = Self {
            claim: stored.claim.and_then(|claim| claim.parse().ok()),
            check: stored.check.and_then(|check| check.parse().ok()),
            policy: NamedPolicy {
                name: stored.policy_name,
                policy: policy.map_err(|_| StoreError::Damaged("context"))?,
            },
            transport: stored.transport,
            allowance: stored.allowance,
        };
        Ok(Some((context, stored.doubt.and_then(|doubt| doubt.parse().ok()))))
    }
}
