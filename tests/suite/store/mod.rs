//! These run on SQLite, and again on PostgreSQL where `VOICEGATE_TEST_POSTGRES` is set.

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
mod outages;
mod own_speakers;
mod reloading;
mod starters;
mod storage;
mod telephony;
