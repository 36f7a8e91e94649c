//! Connections and column types, for SQLite and PostgreSQL alike.

pub mod columns;
pub mod connections;
pub mod folder_lock;
mod postgres;
