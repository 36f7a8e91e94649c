//! Fingerprints of a speaker's enrolment and last accepted calls, for replay detection. They hold no audio.

use sqlx::{AnyConnection, Row};

use super::enrolled::Enrolled;
use crate::features::Fingerprint;
use crate::ids::SpeakerId;
use crate::store::crypto::key::Key;
use crate::store::crypto::purpose::Purpose;
use crate::store::database::connections::with_timeout;
use crate::store::error::StoreError;
use crate::store::handle::Store;

/// Eight minutes of speech are remembered from enrolments, and as much again from calls.
const MOST_FRAMES: usize = 48_000;

/// The two kinds are kept apart, so that new calls never push the enrolment out.
#[derive(Default)]
pub struct Fingerprints {
    pub enrolment: Fingerprint,
    pub calls: Fingerprint,
}

/// The result of searching a speaker's accepted calls for a new call's audio.
pub struct ReplaySearch {
    pub is_replay: bool,
    /// The stored value that was searched. Every write changes its nonce, so equal bytes mean that none came since.
    searched: Option<Vec<u8>>,
    /// What is to be stored if the call is accepted.
    with_call: Fingerprints,
}

impl ReplaySearch {
    /// Stores the call's fingerprint, and returns true. If the stored fingerprints have changed since the search,
    /// it returns false instead, and the search must be made again. The caller must hold the speaker's row.
    pub async fn store_if_current(
        self,
        connection: &mut AnyConnection,
        speaker: &SpeakerId,
        key: &Key,
    ) -> Result<bool, StoreError> {
        if read_sealed(connection, speaker).await? != self.searched {
            return Ok(false);
        }
        self.with_call.write(connection, speaker, key).await.map(|()| true)
    }
}

async fn read_sealed(connection: &mut AnyConnection, speaker: &SpeakerId) -> Result<Option<Vec<u8>>, StoreError> {
    let query = sqlx::query_scalar("SELECT sealed FROM fingerprints WHERE speaker = $1").bind(speaker.as_str());
    Ok(query.fetch_optional(connection).await?)
}

impl Store {
    /// The search takes milliseconds, so it holds no connection and runs off the threads that drive transactions.
    pub(in crate::store) async fn search_calls(
        &self,
        claimed: &Enrolled,
        call: &Fingerprint,
    ) -> Result<ReplaySearch, StoreError> {
        let query = sqlx::query(
            "SELECT speakers.*, fingerprints.sealed AS fingerprint FROM speakers JOIN fingerprints ON speaker = id
             WHERE id = $1",
        );
        let (searched, earlier) = match self.database.optional(query.bind(claimed.speaker.as_str())).await? {
            Some(row) => {
                let sealed: Option<Vec<u8>> = row.try_get("fingerprint")?;
                (sealed.clone(), Fingerprints::open(&claimed.speaker, &self.speaker_key(&row)?, sealed))
            }
            None => Default::default(),
        };
        let call = call.clone();
        let search = tokio::task::spawn_blocking(move || {
            let is_replay = earlier.calls.contains_most_of(&call);
            ReplaySearch { is_replay, searched, with_call: earlier.with_call(&call) }
        });
        Ok(search.await.unwrap_or_else(|fault| std::panic::resume_unwind(fault.into_panic())))
    }

    /// Reads the fingerprints that a new enrolment carries over, so that known recordings stay known. If the speaker's
    /// old key is damaged, there are none.
    pub(in crate::store) async fn earlier_fingerprints(
        &self,
        connection: &mut AnyConnection,
        speaker: &SpeakerId,
    ) -> Result<Fingerprints, StoreError> {
        let query = sqlx::query("SELECT * FROM speakers WHERE id = $1").bind(speaker.as_str());
        match query.fetch_optional(&mut *connection).await?.and_then(|row| self.speaker_key(&row).ok()) {
            Some(key) => Fingerprints::read(connection, speaker, &key).await,
            None => Ok(Fingerprints::default()),
        }
    }

    /// Remembers the speech that a call had after its accept.
    pub async fn add_fingerprint(&self, claimed: &Enrolled, fingerprint: &Fingerprint) -> Result<(), StoreError> {
        with_timeout(async {
            let mut transaction = self.database.begin().await?;
            let hold =
                sqlx::query("UPDATE speakers SET used_at = used_at WHERE id = $1 AND enrolled_at = $2 RETURNING *");
            let hold = hold.bind(claimed.speaker.as_str()).bind(claimed.enrolled_at);
            let Some(row) = hold.fetch_optional(&mut *transaction).await? else { return Ok(()) };
            let (speaker, key) = (&claimed.speaker, self.speaker_key(&row)?);
            let earlier = Fingerprints::read(&mut transaction, speaker, &key).await?;
            earlier.with_call(fingerprint).write(&mut transaction, speaker, &key).await?;
            Ok(transaction.commit().await?)
        })
        .await
    }
}

impl Fingerprints {
    pub fn open(speaker: &SpeakerId, key: &Key, sealed: Option<Vec<u8>>) -> Self {
        // A damaged value must not stop the speaker's calls, and the next accept writes over it.
        let purpose = Purpose::Fingerprint { speaker: speaker.as_str() };
        sealed.and_then(|sealed| key.open(purpose, &sealed).ok()).unwrap_or_default()
    }

    async fn read(connection: &mut AnyConnection, speaker: &SpeakerId, key: &Key) -> Result<Self, StoreError> {
        Ok(Self::open(speaker, key, read_sealed(connection, speaker).await?))
    }

    /// The caller must hold the speaker's row, or a concurrent write could be lost.
    pub async fn write(self, connection: &mut AnyConnection, speaker: &SpeakerId, key: &Key) -> Result<(), StoreError> {
        let sealed = key.seal(Purpose::Fingerprint { speaker: speaker.as_str() }, &self);
        let write =
            sqlx::query("INSERT INTO fingerprints VALUES ($1, $2) ON CONFLICT (speaker) DO UPDATE SET sealed = $2");
        write.bind(speaker.as_str()).bind(sealed).execute(connection).await?;
        Ok(())
    }

    pub fn with_enrolment(mut self, later: &Fingerprint) -> Self {
        self.enrolment.append(later, MOST_FRAMES);
        self
    }

    fn with_call(mut self, later: &Fingerprint) -> Self {
        self.calls.append(later, MOST_FRAMES);
        self
    }

    pub fn joined(mut self) -> Fingerprint {
        self.calls.append(&self.enrolment, usize::MAX);
        self.calls
    }
}
