//! A store of its own for each test: SQLite, or PostgreSQL where `VOICEGATE_TEST_POSTGRES` names a server.

use std::path::{Path, PathBuf};
use std::process::Command;

use sqlx::{AnyConnection, AssertSqlSafe, Connection};
use tempfile::TempDir;
use voicegate::server::{Config, Daemon};
use voicegate::store::{KeySource, Location, Lockout, Store, new_key_text};

use super::grpc::Client;
use super::process::{Served, run, voicegate};
use super::sounds::voice;

pub struct Deployment {
    folder: TempDir,
    /// The URL of its database.
    pub postgres: Option<String>,
    /// Most tests call with the same few recordings again and again, so by default that is allowed.
    is_guarded: bool,
}

async fn connect(url: &str) -> AnyConnection {
    sqlx::any::install_default_drivers();
    AnyConnection::connect(url).await.unwrap()
}

impl Deployment {
    pub fn embedded() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), postgres: None, is_guarded: false }
    }

    pub async fn new() -> Self {
        let mut deployment = Self::embedded();
        if let Ok(server) = std::env::var("VOICEGATE_TEST_POSTGRES") {
            let name = format!("test_{}", uuid::Uuid::new_v4().simple());
            let create = sqlx::raw_sql(AssertSqlSafe(format!("CREATE DATABASE {name}")));
            create.execute(&mut connect(&format!("{server}/postgres")).await).await.unwrap();
            std::fs::write(deployment.key_file(), new_key_text()).unwrap();
            deployment.postgres = Some(format!("{server}/{name}"));
        }
        deployment
    }

    /// With the daemon's own defaults: replays are refused, and five failures lock.
    pub async fn guarded() -> Self {
        Self { is_guarded: true, ..Self::new().await }
    }

    pub async fn with_allison() -> (Self, Daemon, Client) {
        let deployment = Self::new().await;
        let (daemon, client) = deployment.daemon().await;
        client.enrol("allison", &voice("allison-1")).await.unwrap();
        (deployment, daemon, client)
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn key_file(&self) -> PathBuf {
        self.path().join("voicegate.key")
    }

    pub fn config(&self) -> Config {
        let mut config = Config::local(self.path().into());
        if let Some(url) = self.postgres.clone() {
            config.store = Location::Postgres { url, key: KeySource::File(self.key_file()) };
        }
        if !self.is_guarded {
            (config.signals.replay, config.lockout) = (false, Some(Lockout { attempts: 1000, ..Lockout::default() }));
        }
        config
    }

    pub async fn store(&self) -> Store {
        let config = self.config();
        Store::open(&config.store, config.expiry).await.unwrap()
    }

    /// In this process.
    pub async fn daemon(&self) -> (Daemon, Client) {
        let daemon = Daemon::start(self.config()).await.unwrap();
        let client = Client::connect(daemon.url()).await;
        (daemon, client)
    }

    /// The built binary, told where this store is.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = voicegate();
        command.args(args).env("VOICEGATE_DATA", self.path());
        if let Some(url) = &self.postgres {
            command.env("VOICEGATE_DATABASE", url).env("VOICEGATE_KEY_FILE", self.key_file());
        }
        if !self.is_guarded {
            command.envs([("VOICEGATE_DETECT_REPLAY", "false"), ("VOICEGATE_LOCKOUT_ATTEMPTS", "1000")]);
        }
        command
    }

    pub fn new_key(&self, name: &str, roles: &str) -> String {
        run(&mut self.command(&["keys", "create", name, "--role", roles])).succeeded().stdout.trim().into()
    }

    pub async fn serve_allison(&self, flags: &[&str]) -> (Served, Client) {
        let served = self.serve(flags);
        let client = served.connect().await;
        client.enrol("allison", &voice("allison-1")).await.unwrap();
        (served, client)
    }

    pub fn serve(&self, flags: &[&str]) -> Served {
        Served::start(self.command(&["serve"]).args(flags))
    }

    /// As the manual says to, from `store backup` or `pg_dump`.
    pub fn restore(&self, backup: &Path) {
        match &self.postgres {
            Some(url) => {
                _ = run(Command::new("pg_restore").args(["--no-owner", "--dbname", url]).arg(backup)).succeeded()
            }
            None => _ = std::fs::copy(backup, self.path().join("voicegate.db")).unwrap(),
        }
    }

    pub async fn database(&self) -> AnyConnection {
        let file = format!("sqlite://{}/voicegate.db", self.path().display());
        connect(self.postgres.as_ref().unwrap_or(&file)).await
    }

    pub async fn execute(&self, statements: &str) {
        sqlx::raw_sql(AssertSqlSafe(statements)).execute(&mut self.database().await).await.unwrap();
    }

    /// `rows` is what follows FROM.
    pub async fn count(&self, rows: &str) -> i64 {
        let query = sqlx::query_scalar(AssertSqlSafe(format!("SELECT COUNT(*) FROM {rows}")));
        query.fetch_one(&mut self.database().await).await.unwrap()
    }
}
