//! The flags that say where a store is, for the daemon and for the commands that open it themselves.

use std::path::PathBuf;

use anyhow::Context;

use crate::store::{KeySource, Location};

/// The keys have no flag, since other users can read a process's arguments.
const KEY_VARIABLE: &str = "VOICEGATE_KEY";

#[derive(clap::Args)]
pub struct StoreArgs {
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

impl StoreArgs {
    pub fn location(&self) -> anyhow::Result<Location> {
        let text = std::env::var_os(KEY_VARIABLE).map(|text| KeySource::Text(text.to_string_lossy().into()));
        anyhow::ensure!(text.is_none() || self.key_file.is_none(), "give a key file or {KEY_VARIABLE}, not both");
        let key = self.key_file.clone().map(KeySource::File).or(text);
        let Some(url) = self.database.clone() else { return Ok(Location::Embedded { folder: self.data.clone(), key }) };
        let needed = "PostgreSQL needs a key in --key-file or VOICEGATE_KEY; `voicegate store new-key` prints one";
        Ok(Location::Postgres { url, key: key.context(needed)? })
    }
}
