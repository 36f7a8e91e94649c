//! Each bundle's false-accept rate among the deployment's own speakers, and the rise in its thresholds.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use sqlx::AnyConnection;

use crate::bundle::BundleVersion;
use crate::store::audit::entry::{Action, log};
use crate::store::database::columns::{Columns, json};
use crate::store::database::connections::with_timeout;
use crate::store::error::StoreError;
use crate::store::handle::Store;
use crate::store::speakers::pool;

/// It is stored as JSON, so the names must not change. Rates are fractions.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct OwnRate {
    /// At the bundle's own thresholds, with the ends of its 95% interval.
    pub rate: f64,
    pub low: f64,
    pub high: f64,
    /// The rate that the trainer's policy allowed.
    pub policy_rate: f64,
    /// What every verifier adds to the bundle's thresholds, in nats.
    pub rise: f32,
    /// The rate with that rise.
    pub raised_rate: f64,
    pub people: usize,
    pub trials: usize,
    pub measured_at: SystemTime,
}

impl Store {
    pub async fn own_rate(&self, bundle: &BundleVersion) -> Result<Option<OwnRate>, StoreError> {
        with_timeout(async { read(&mut *self.database.reader().await?, bundle).await }).await
    }

    pub async fn threshold_rise(&self, bundle: &BundleVersion) -> Result<f32, StoreError> {
        Ok(rise_of(self.own_rate(bundle).await?.as_ref()))
    }

    /// Replaces or withdraws a bundle's measurement. A new rise holds from every verifier's next call.
    pub async fn set_own_rate(&self, bundle: &BundleVersion, rate: Option<&OwnRate>) -> Result<(), StoreError> {
        let mut transaction = self.database.begin_exclusive().await?;
        let (old, new) = (rise_of(read(&mut transaction, bundle).await?.as_ref()), rise_of(rate));
        let change = match rate {
            // The bundle may have been deleted while it was measured.
            Some(rate) => sqlx::query(
                "INSERT INTO own_rates SELECT version, $2 FROM bundles WHERE version = $1
                 ON CONFLICT (bundle) DO UPDATE SET own_rate = $2",
            )
            .bind(&bundle.0)
            .bind(json(rate)),
            None => sqlx::query("DELETE FROM own_rates WHERE bundle = $1").bind(&bundle.0),
        };
        if change.execute(&mut *transaction).await?.rows_affected() > 0 && new != old {
            pool::advance(&mut transaction).await?;
            let cause = rate.map_or("too few speakers to measure".into(), |OwnRate { rate, policy_rate, .. }| {
                format!("{:.2}% of impostors accepted, against a policy of {:.2}%", 100.0 * rate, 100.0 * policy_rate)
            });
            let detail = format!("{bundle}: from {old} to {new} nats; {cause}");
            log(&mut transaction, Action::ThresholdRise, None, &detail).await?;
        }
        Ok(transaction.commit().await?)
    }
}

fn rise_of(rate: Option<&OwnRate>) -> f32 {
    rate.map_or(0.0, |rate| rate.rise)
}

async fn read(connection: &mut AnyConnection, bundle: &BundleVersion) -> Result<Option<OwnRate>, StoreError> {
    let query = sqlx::query("SELECT own_rate FROM own_rates WHERE bundle = $1").bind(&bundle.0);
    query.fetch_optional(connection).await?.map(|row| row.json("own_rate")).transpose()
}
