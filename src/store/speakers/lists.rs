//! The watchlist and the agents. As for speakers, the kept speech is the truth, and a voiceprint is built from it.

use std::str::FromStr;
use std::time::{Duration, SystemTime};

use sqlx::any::AnyRow;
use sqlx::{AssertSqlSafe, Row};
use uuid::Uuid;

use super::pool;
use crate::bundle::{BundleVersion, Voiceprint};
use crate::features::{KeptSpeech, duration_of};
use crate::ids::{AgentId, FraudsterId};
use crate::signals::{MOST_AGENTS, MOST_FRAUDSTERS};
use crate::store::audit::entry::{Action, log};
use crate::store::crypto::key::Key;
use crate::store::crypto::master_keys::KeyedTable;
use crate::store::crypto::purpose::Purpose;
use crate::store::database::columns::{Columns, micros, now};
use crate::store::database::connections::Query;
use crate::store::error::{Refusal, StoreError};
use crate::store::handle::Store;

/// What tells one list from the other.
pub struct List {
    table: KeyedTable,
    most: usize,
    add: Action,
    delete: Action,
    full: Refusal,
    missing: Refusal,
}

/// An id, whose type says which list it belongs to.
pub trait ListedId: FromStr + AsRef<str> + Clone + Ord + Send + Sync {
    const LIST: List;
}

impl ListedId for FraudsterId {
    const LIST: List = List {
        table: KeyedTable::Fraudsters,
        most: MOST_FRAUDSTERS,
        add: Action::AddFraudster,
        delete: Action::DeleteFraudster,
        full: Refusal::WatchlistFull,
        missing: Refusal::NoSuchFraudster,
    };
}

impl ListedId for AgentId {
    const LIST: List = List {
        table: KeyedTable::Agents,
        most: MOST_AGENTS,
        add: Action::AddAgent,
        delete: Action::DeleteAgent,
        full: Refusal::TooManyAgents,
        missing: Refusal::NoSuchAgent,
    };
}

#[derive(Clone)]
pub struct Listed<Id> {
    pub id: Id,
    /// A random id, which tells this entry from an earlier one of the same name.
    pub enrolment: String,
    pub added_at: SystemTime,
    pub speech: Duration,
}

/// A voiceprint, or the speech to build one from.
pub enum ListedVoice {
    Built(Box<Voiceprint>),
    Speech(Vec<KeptSpeech>),
}

fn listed<Id: ListedId>(row: &AnyRow) -> Result<Listed<Id>, StoreError> {
    Ok(Listed {
        id: row.parsed("id")?,
        enrolment: row.try_get("enrolment")?,
        added_at: row.time("added_at")?,
        speech: duration_of(row.try_get::<i64, _>("speech_frames")? as usize),
    })
}

/// The statement `sql`, with the list's table in place of `{list}`.
fn query<Id: ListedId>(sql: &str) -> Query<'static> {
    sqlx::query(AssertSqlSafe(sql.replace("{list}", &Id::LIST.table.to_string())))
}

fn voiceprint_of<'a>(id: &'a impl ListedId, bundle: &'a BundleVersion) -> Purpose<'a> {
    Purpose::Voiceprint { speaker: id.as_ref(), bundle: &bundle.0 }
}

impl Store {
    /// With `earlier`, the speech takes the place of that entry's, of which it must hold whatever is to be kept.
    pub async fn add_listed<Id: ListedId>(
        &self,
        id: &Id,
        earlier: Option<&Listed<Id>>,
        speech: &[KeptSpeech],
        bundle: &BundleVersion,
        voiceprint: &Voiceprint,
    ) -> Result<Listed<Id>, StoreError> {
        let (mut transaction, key) = (self.database.begin_exclusive().await?, Key::random());
        if let Some(earlier) = earlier {
            let delete = query::<Id>("DELETE FROM {list} WHERE enrolment = $1").bind(&earlier.enrolment);
            if delete.execute(&mut *transaction).await?.rows_affected() == 0 {
                return Err(Refusal::ChangedMeanwhile.into());
            }
        }
        let count: i64 = query::<Id>("SELECT COUNT(*) FROM {list}").fetch_one(&mut *transaction).await?.try_get(0)?;
        if count >= Id::LIST.most as i64 {
            return Err(Id::LIST.full.into());
        }
        let master = self.current_key(&mut transaction).await?;
        let row = query::<Id>(
            "INSERT INTO {list} VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT DO NOTHING
             RETURNING id, enrolment, added_at, speech_frames",
        )
        .bind(id.as_ref())
        .bind(Uuid::new_v4().to_string())
        .bind(earlier.map_or_else(now, |earlier| micros(earlier.added_at)))
        .bind(KeptSpeech::total_frames(speech) as i64)
        .bind(master.id())
        .bind(master.seal(Id::LIST.table.purpose(id.as_ref()), &key))
        .bind(key.seal(voiceprint_of(id, bundle), voiceprint))
        .bind(key.seal(Purpose::Speech { speaker: id.as_ref() }, &speech.to_vec()))
        .fetch_optional(&mut *transaction)
        .await?;
        let added = listed(&row.ok_or(Refusal::NameTaken)?)?;
        pool::advance(&mut transaction).await?;
        let action = if earlier.is_some() { Action::AddFraudsterSpeech } else { Id::LIST.add };
        log(&mut transaction, action, None, id.as_ref()).await?;
        transaction.commit().await?;
        Ok(added)
    }

    pub async fn delete_listed<Id: ListedId>(&self, id: &Id) -> Result<(), StoreError> {
        let mut transaction = self.database.begin_exclusive().await?;
        let delete = query::<Id>("DELETE FROM {list} WHERE id = $1").bind(id.as_ref());
        if delete.execute(&mut *transaction).await?.rows_affected() == 0 {
            return Err(Id::LIST.missing.into());
        }
        pool::advance(&mut transaction).await?;
        log(&mut transaction, Id::LIST.delete, None, id.as_ref()).await?;
        transaction.commit().await?;
        self.scrub().await
    }

    pub async fn listed<Id: ListedId>(&self) -> Result<Vec<Listed<Id>>, StoreError> {
        let all = query::<Id>("SELECT id, enrolment, added_at, speech_frames FROM {list}");
        self.database.all(all).await?.iter().map(listed).collect()
    }

    /// An entry with its kept speech.
    pub async fn listed_speech<Id: ListedId>(&self, id: &Id) -> Result<(Listed<Id>, Vec<KeptSpeech>), StoreError> {
        let entry = self.listed::<Id>().await?.into_iter().find(|entry| entry.id == *id).ok_or(Id::LIST.missing)?;
        let speech = self.speech_of(&entry).await?.ok_or(Id::LIST.missing)?;
        Ok((entry, speech))
    }

    async fn speech_of(&self, entry: &Listed<impl ListedId>) -> Result<Option<Vec<KeptSpeech>>, StoreError> {
        let Some((key, sealed)) = self.listed_column(entry, "speech").await? else { return Ok(None) };
        key.open(Purpose::Speech { speaker: entry.id.as_ref() }, &sealed).map(Some)
    }

    /// Gives the speech if the stored voiceprint is for another bundle or has another layout, and `None` if the entry
    /// has been deleted.
    pub async fn listed_voice(
        &self,
        entry: &Listed<impl ListedId>,
        bundle: &BundleVersion,
    ) -> Result<Option<ListedVoice>, StoreError> {
        let Some((key, sealed)) = self.listed_column(entry, "voiceprint").await? else { return Ok(None) };
        if let Ok(voiceprint) = key.open(voiceprint_of(&entry.id, bundle), &sealed) {
            return Ok(Some(ListedVoice::Built(Box::new(voiceprint))));
        }
        Ok(self.speech_of(entry).await?.map(ListedVoice::Speech))
    }

    /// An entry holds one voiceprint, so this replaces the one for any other bundle.
    pub async fn keep_listed_voiceprint<Id: ListedId>(
        &self,
        entry: &Listed<Id>,
        bundle: &BundleVersion,
        voiceprint: &Voiceprint,
    ) -> Result<(), StoreError> {
        let Some((key, _)) = self.listed_column(entry, "voiceprint").await? else { return Ok(()) };
        let update = query::<Id>("UPDATE {list} SET voiceprint = $2 WHERE enrolment = $1").bind(&entry.enrolment);
        self.database.execute(update.bind(key.seal(voiceprint_of(&entry.id, bundle), voiceprint))).await.map(drop)
    }

    async fn listed_column<Id: ListedId>(
        &self,
        entry: &Listed<Id>,
        column: &'static str,
    ) -> Result<Option<(Key, Vec<u8>)>, StoreError> {
        let select = query::<Id>(&format!("SELECT id, key_id, sealed, {column} FROM {{list}} WHERE enrolment = $1"));
        let row = self.database.optional(select.bind(&entry.enrolment)).await?;
        row.map(|row| Ok((self.row_key(Id::LIST.table, &row)?, row.try_get(column)?))).transpose()
    }
}
