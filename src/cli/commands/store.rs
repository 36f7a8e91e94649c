//! `voicegate store`, and the flags that say where a store is. Keys never go over the API, so these commands
//! open the store themselves.

use std::path::PathBuf;

use anyhow::Context;
use serde_json::json;

use crate::cli::output::printer::Output;
use crate::store::{KeySource, Location, Store, new_key_text};

/// Not a flag, since other users can read a process's arguments.
const KEY_VARIABLE: &str = "VOICEGATE_KEY";

#[derive(clap::Args)]
pub struct Place {
    /// A TOML file of the daemon's settings. Variables and flags override it
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The folder for the embedded database and its key. Processes that share it are one deployment
    #[arg(long, value_name = "DIR", default_value = "voicegate-data")]
    data: PathBuf,
    /// A postgres:// URL to use in place of the embedded database
    #[arg(long, value_name = "URL", hide_env_values = true)]
    database: Option<String>,
    /// The file of master keys. The variable VOICEGATE_KEY can hold them instead
    #[arg(long, value_name = "FILE")]
    key_file: Option<PathBuf>,
}

impl Place {
    pub fn location(&self) -> anyhow::Result<Location> {
        let text = std::env::var_os(KEY_VARIABLE).map(|text| KeySource::Text(text.to_string_lossy().into()));
        anyhow::ensure!(text.is_none() || self.key_file.is_none(), "give a key file or {KEY_VARIABLE}, not both");
        let key = self.key_file.clone().map(KeySource::File).or(text);
        let Some(url) = self.database.clone() else { return Ok(Location::Embedded { folder: self.data.clone(), key }) };
        let needed = "PostgreSQL needs a key in --key-file or VOICEGATE_KEY; `voicegate store new-key` prints one";
        Ok(Location::Postgres { url, key: key.context(needed)? })
    }
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a new master key
    NewKey,
    /// Move every speaker to a new master key, while calls go on
    RotateKey(Place),
    /// Copy an embedded database, while calls go on. The key is left out
    Backup {
        /// It must not exist
        file: PathBuf,
        #[command(flatten)]
        place: Place,
    },
}

impl Command {
    pub async fn run(self, output: Output) -> anyhow::Result<()> {
        match self {
            Self::NewKey => {
                let key = new_key_text();
                output.print(json!({"key": key}), &key)
            }
            Self::RotateKey(place) => {
                let store = Store::open_existing(&place.location()?).await?;
                let speakers = store.rotate_key().await?;
                store.close().await;
                let text = format!("moved {speakers} speakers to the first key; only older backups need the others");
                output.print(json!({"event": "rotated", "speakers": speakers}), text)
            }
            Self::Backup { file, place } => {
                let cannot_write = || format!("cannot write {}", file.display());
                anyhow::ensure!(!file.try_exists()?, "{} exists", file.display());
                let store = Store::open_existing(&place.location()?).await?;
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
