//! `voicegate keys`. It opens the store itself, so the first key can be made before a daemon will start.

use std::time::Duration;

use serde_json::json;

use crate::cli::output::printer::Output;
use crate::cli::output::words::{timestamp, whole_seconds};
use crate::cli::settings::store::StoreArgs;
use crate::ids::KeyName;
use crate::store::{ApiKey, KeyRole, Store};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a new API key, which cannot be shown again. From then on every client needs a key
    Create {
        /// Who it is for
        name: KeyName,
        /// verify, enrol, review or admin. Part several with commas
        #[arg(long = "role", value_name = "ROLE", required = true, value_delimiter = ',')]
        roles: Vec<KeyRole>,
        #[command(flatten)]
        store_args: StoreArgs,
    },
    /// List the API keys
    List(StoreArgs),
    /// Refuse a key in every process, and end its open streams
    Revoke {
        name: KeyName,
        #[command(flatten)]
        store_args: StoreArgs,
    },
}

impl Command {
    pub async fn run(self, output: Output) -> anyhow::Result<()> {
        let store = match &self {
            Self::Create { store_args, .. } => Store::open(&store_args.location()?, Duration::MAX).await,
            Self::List(store_args) | Self::Revoke { store_args, .. } => {
                Store::open_existing(&store_args.location()?).await
            }
        }?;
        match self {
            Self::Create { name, roles, .. } => {
                name.check_new()?;
                anyhow::ensure!(
                    !name.as_str().starts_with('('),
                    "the audit log keeps names in brackets for actors with no key"
                );
                let key = store.create_api_key(&name, &roles).await?;
                output.print(json!({"name": name.as_str(), "roles": roles, "key": key}), &key)
            }
            Self::List(_) => store.api_keys().await?.into_iter().try_for_each(|key| output.api_key(key)),
            Self::Revoke { name, .. } => {
                store.revoke_api_key(&name).await?;
                output.done("revoked", "name", name.as_str())
            }
        }?;
        store.close().await;
        Ok(())
    }
}

impl Output {
    fn api_key(self, ApiKey { name, roles, created_at, revoked_at }: ApiKey) -> anyhow::Result<()> {
        let (name, created, revoked) = (name.as_str(), Some(created_at.into()), revoked_at.map(Into::into));
        let words: Vec<String> = roles.iter().map(KeyRole::to_string).collect();
        let state = revoked.map_or("active".into(), |_| format!("revoked {}", whole_seconds(revoked)));
        let object =
            json!({"name": name, "roles": roles, "create_time": timestamp(created), "revoke_time": timestamp(revoked)});
        self.print(object, format_args!("{name}\t{}\tmade {}\t{state}", words.join(","), whole_seconds(created)))
    }
}
