//! Gives a store the starter bundle, where it is new or still runs an earlier release's.

use super::versions::{activate, active, add};
use crate::bundle::BundleFile;
use crate::store::audit::entry::{Action, log};
use crate::store::error::StoreError;
use crate::store::handle::Store;

impl Store {
    /// Activates `starter` if no bundle is active, or one of the versions in `earlier` is. Only the first offer of
    /// each starter counts, so an operator who later goes back to an earlier one is not overridden.
    pub async fn offer_starter(&self, starter: &BundleFile, earlier: &[&str]) -> Result<(), StoreError> {
        let version = starter.version();
        // Nearly every start ends here, without waiting for the lock.
        let known = sqlx::query("SELECT version FROM starters WHERE version = $1").bind(&version.0);
        if self.database.optional(known).await?.is_some() {
            return Ok(());
        }
        let mut transaction = self.database.begin_exclusive().await?;
        let note = sqlx::query("INSERT INTO starters VALUES ($1) ON CONFLICT (version) DO NOTHING").bind(&version.0);
        let is_first_offer = note.execute(&mut *transaction).await?.rows_affected() > 0;
        let before = active(&mut transaction).await?;
        if is_first_offer && before.as_ref().is_none_or(|old| old != version && earlier.contains(&old.0.as_str())) {
            add(&mut transaction, starter, false).await?;
            activate(&mut transaction, version, false).await?;
            if let Some(old) = before {
                log(&mut transaction, Action::UpgradeStarter, None, &format!("{old} to {version}")).await?;
            }
        }
        Ok(transaction.commit().await?)
    }
}
