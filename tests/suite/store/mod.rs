//! These run on SQLite, and again on PostgreSQL where `VOICEGATE_TEST_POSTGRES` is set.

mod agents;
mod attempts;
mod audit;
mod backups;
mod crashes;
mod enrolling;
mod fleet;
mod formats;
mod fraud;
mod held_speech;
mod jobs;
mod keys;
mod lifecycle;
mod open_streams;
mod outages;
mod own_speakers;
mod proxies;
mod registered;
mod reloading;
mod retention;
mod starters;
mod storage;
mod telephony;
