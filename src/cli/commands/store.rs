//! `voicegate store`. Master keys never go over the API, so these commands open the store themselves.

use std::path::PathBuf;

use anyhow::Context;
use serde_json::json;

use crate::cli::output::printer::Output;
use crate::cli::settings::store::StoreArgs;
use crate::store::{Store, new_key_text};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a new master key
    NewKey,
    /// Move every speaker to a new master key, while calls go on
    RotateKey(StoreArgs),
    /// Copy an embedded database, while calls go on. The key is left out
    Backup {
        /// It must not exist
        file: PathBuf,
        #[command(flatten)]
        store_args: StoreArgs,
    },
}

impl Command {
    pub async fn run(self, output: Output) -> anyhow::Result<()> {
        match self {
            Self::NewKey => {
                let key = new_key_text();
                output.print(json!({"key": key}), &key)
            }
            Self::RotateKey(store_args) => {
                let store = Store::open_existing(&store_args.location()?).await?;
                let speakers = store.rotate_key().await?;
                store.close().await;
                let text = format!("moved {speakers} speakers to the first key; only older backups need the others");
                output.print(json!({"event": "rotated", "speakers": speakers}), text)
            }
            Self::Backup { file, store_args } => {
                let cannot_write = || format!("cannot write {}", file.display());
                anyhow::ensure!(!file.try_exists()?, "{} exists", file.display());
                let store = Store::open_existing(&store_args.location()?).await?;
                let staged = tempfile::NamedTempFile::new_in(file.parent().with_context(cannot_write)?);
                let staged = staged.with_context(cannot_write)?;
                store.back_up(staged.path()).await?;
                store.close().await;
                staged.as_file().sync_all()?;
                staged.persist_noclobber(&file).with_context(cannot_write)?;
                let name = file.display().to_string();
                output.print(json!({"event": "backed_up", "file": name}), format_args!("wrote {name}, without the key"))
            }
        }
    }
}
