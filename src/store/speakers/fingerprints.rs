//! Fingerprints of a speaker's enrolment and last accepted calls, by which a recording is known. They hold no audio.

use serde::{Deserialize, Serialize};
use sqlx::{AnyConnection, Row};

use crate::features::Fingerprint;
use crate::ids::SpeakerId;
use crate::store::crypto::key::{Key, Purpose};
use crate::store::database::connections::promptly;
use crate::store::{Enrolled, Store, StoreError};

/// Eight minutes of speech, of each kind.
const MOST_FRAMES: usize = 48_000;

/// They are kept apart, so that calls do not push the enrolment out.
#[derive(Default, Serialize, Deserialize)]
pub(in crate::store) struct Fingerprints {
    enrolment: Fingerprint,
    pub calls: Fingerprint,
}

impl Store {
    /// A new voiceprint must not make known recordings work again. Where the old key is damaged, they are lost.
    pub(in crate::store) async fn earlier_fingerprints(
        &self,
        connection: &mut AnyConnection,
        speaker: &SpeakerId,
    ) -> Result<Fingerprints, StoreError> {
        let query = sqlx::query("SELECT * FROM speakers WHERE id = $1").bind(speaker.as_str());
        match query.fetch_optional(&mut *connection).await?.and_then(|row| self.speaker_key(&row).ok()) {
            Some(key) => Fingerprints::read(connection, (speaker, &key)).await,
            None => Ok(Fingerprints::default()),
        }
    }

    /// For speech that came after the accept.
    pub async fn add_fingerprint(&self, claimed: &Enrolled, fingerprint: &Fingerprint) -> Result<(), StoreError> {
        promptly(async {
            let mut transaction = self.database.begin().await?;
            let hold =
                sqlx::query("UPDATE speakers SET used_at = used_at WHERE id = $1 AND enrolled_at = $2 RETURNING *");
            let hold = hold.bind(claimed.speaker.as_str()).bind(claimed.enrolled_at);
            let Some(row) = hold.fetch_optional(&mut *transaction).await? else { return Ok(()) };
            let owner = (&claimed.speaker, &self.speaker_key(&row)?);
            Fingerprints::read(&mut transaction, owner)
                .await?
                .with_call(fingerprint)
                .write(&mut transaction, owner)
                .await?;
            Ok(transaction.commit().await?)
        })
        .await
    }
}

impl Fingerprints {
    pub fn open((speaker, key): (&SpeakerId, &Key), sealed: Option<Vec<u8>>) -> Self {
        // A damaged one must not stop the speaker's calls, and the next accept writes over it.
        let purpose = Purpose::Fingerprint { speaker: speaker.as_str() };
        sealed.and_then(|sealed| key.open(purpose, &sealed).ok()).unwrap_or_default()
    }

    pub async fn read(connection: &mut AnyConnection, owner: (&SpeakerId, &Key)) -> Result<Self, StoreError> {
        let query = sqlx::query("SELECT sealed FROM fingerprints WHERE speaker = $1").bind(owner.0.as_str());
        Ok(Self::open(owner, query.fetch_optional(connection).await?.map(|row| row.try_get(0)).transpose()?))
    }

    /// The caller holds the speaker's row.
    pub async fn write(
        self,
        connection: &mut AnyConnection,
        (speaker, key): (&SpeakerId, &Key),
    ) -> Result<(), StoreError> {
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

    pub fn with_call(mut self, later: &Fingerprint) -> Self {
        self.calls.append(later, MOST_FRAMES);
        self
    }

    pub fn joined(mut self) -> Fingerprint {
        self.calls.append(&self.enrolment, usize::MAX);
        self.calls
    }
}
