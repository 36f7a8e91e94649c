//! Fingerprints of a speaker's enrolment and last calls, for replay detection. They hold no audio.

use sqlx::AnyConnection;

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
/// Two minutes are remembered from inconclusive calls.
const MOST_UNACCEPTED_FRAMES: usize = 12_000;

/// The kinds are kept apart, so that calls never push the enrolment out, nor failed calls the accepted ones.
#[derive(Default)]
pub struct Fingerprints {
    pub enrolment: Fingerprint,
    pub calls: Fingerprint,
    pub unaccepted: Fingerprint,
}

/// The next stretch of a call's fingerprint.
#[derive(Clone)]
pub struct FingerprintPiece {
    pub claimed: Enrolled,
    /// Sorts a call's pieces together, and in their order.
    pub id: String,
    pub fingerprint: Fingerprint,
    pub part: CallPart,
}

#[derive(Clone, Copy, PartialEq)]
pub enum CallPart {
    /// Of an accepted call that goes on.
    Middle,
    End,
    /// All of an inconclusive call.
    Unaccepted,
}

/// The result of searching a speaker's accepted calls for a new call's audio.
pub struct ReplaySearch {
    pub is_replay: bool,
    /// The stored values that were searched. Every write has a new nonce, so equal bytes mean that none came since.
    searched: Vec<Vec<u8>>,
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

/// Reads the speaker's fingerprints, and then the pieces of their open calls.
async fn read_sealed(connection: &mut AnyConnection, speaker: &SpeakerId) -> Result<Vec<Vec<u8>>, StoreError> {
    let query = sqlx::query_scalar(
        "SELECT sealed, '' AS id FROM fingerprints WHERE speaker = $1
         UNION ALL SELECT sealed, id FROM fingerprint_pieces WHERE speaker = $1 ORDER BY id",
    );
    Ok(query.bind(speaker.as_str()).fetch_all(connection).await?)
}

impl Store {
    /// The search takes milliseconds, so it holds no connection and runs off the threads that drive transactions.
    pub(in crate::store) async fn search_calls(
        &self,
        Enrolled { speaker, .. }: &Enrolled,
        call: &Fingerprint,
    ) -> Result<ReplaySearch, StoreError> {
        // In this order, values that are older than the key count as changed, and the search is made again.
        let searched = read_sealed(&mut *self.database.reader().await?, speaker).await?;
        let row = self.database.optional(sqlx::query("SELECT * FROM speakers WHERE id = $1").bind(speaker.as_str()));
        let key = row.await?.map(|row| self.speaker_key(&row)).transpose()?;
        let earlier = key.map(|key| Fingerprints::open(speaker, &key, &searched)).unwrap_or_default();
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
        let hold =
            sqlx::query("UPDATE speakers SET used_at = used_at WHERE id = $1 RETURNING *").bind(speaker.as_str());
        match hold.fetch_optional(&mut *connection).await?.and_then(|row| self.speaker_key(&row).ok()) {
            Some(key) => Fingerprints::read(connection, speaker, &key).await,
            None => Ok(Fingerprints::default()),
        }
    }

    /// Remembers speech that calls had after their accepts or without one, in one transaction. A piece gets a small row of its own, so
    /// that the speaker's whole fingerprint is written only once for each call.
    pub async fn add_fingerprints(&self, mut pieces: Vec<FingerprintPiece>) -> Result<(), StoreError> {
        // Every verifier locks speakers in the same order, so that no two wait on each other.
        pieces.sort_by(|a, b| (&a.claimed.speaker, &a.id).cmp(&(&b.claimed.speaker, &b.id)));
        with_timeout(async {
            let mut transaction = self.database.begin().await?;
            for some in pieces.chunk_by(|a, b| a.claimed.enrolment == b.claimed.enrolment) {
                let FingerprintPiece { claimed: Enrolled { speaker, enrolled_at, .. }, id, .. } = &some[0];
                let hold = "UPDATE speakers SET used_at = used_at WHERE id = $1 AND enrolled_at = $2 RETURNING *";
                let hold = sqlx::query(hold).bind(speaker.as_str()).bind(enrolled_at);
                let row = hold.fetch_optional(&mut *transaction).await?;
                let Some(key) = row.and_then(|row| self.speaker_key(&row).ok()) else { continue };
                let with_pieces = |earlier| some.iter().fold(earlier, Fingerprints::with_piece);
                if some.iter().any(|piece| piece.part != CallPart::Middle) {
                    let earlier = Fingerprints::read(&mut transaction, speaker, &key).await?;
                    with_pieces(earlier).write(&mut transaction, speaker, &key).await?;
                } else {
                    let insert =
                        sqlx::query("INSERT INTO fingerprint_pieces VALUES ($1, $2, $3) ON CONFLICT DO NOTHING");
                    let sealed = with_pieces(Fingerprints::default()).seal(speaker, &key);
                    insert.bind(speaker.as_str()).bind(id).bind(sealed).execute(&mut *transaction).await?;
                }
            }
            Ok(transaction.commit().await?)
        })
        .await
    }
}

impl Fingerprints {
    fn open(speaker: &SpeakerId, key: &Key, sealed: &[Vec<u8>]) -> Self {
        // A damaged value must not stop the speaker's calls, and the next accept writes over it.
        let open = |sealed: &Vec<u8>| key.open::<Self>(Purpose::Fingerprint { speaker: speaker.as_str() }, sealed).ok();
        sealed.iter().filter_map(open).reduce(|earlier, piece| earlier.with_call(&piece.calls)).unwrap_or_default()
    }

    fn seal(&self, speaker: &SpeakerId, key: &Key) -> Vec<u8> {
        key.seal(Purpose::Fingerprint { speaker: speaker.as_str() }, self)
    }

    pub async fn read(connection: &mut AnyConnection, speaker: &SpeakerId, key: &Key) -> Result<Self, StoreError> {
        Ok(Self::open(speaker, key, &read_sealed(connection, speaker).await?))
    }

    /// Takes the place of all that was read. The caller must hold the speaker's row, or a concurrent write could be lost.
    pub async fn write(self, connection: &mut AnyConnection, speaker: &SpeakerId, key: &Key) -> Result<(), StoreError> {
        let write =
            sqlx::query("INSERT INTO fingerprints VALUES ($1, $2) ON CONFLICT (speaker) DO UPDATE SET sealed = $2");
        write.bind(speaker.as_str()).bind(self.seal(speaker, key)).execute(&mut *connection).await?;
        let joined = sqlx::query("DELETE FROM fingerprint_pieces WHERE speaker = $1").bind(speaker.as_str());
        Ok(joined.execute(connection).await.map(drop)?)
    }

    pub fn with_enrolment(mut self, later: &Fingerprint) -> Self {
        self.enrolment.append(later, MOST_FRAMES);
        self
    }

    fn with_call(mut self, later: &Fingerprint) -> Self {
        self.calls.append(later, MOST_FRAMES);
        self
    }

    fn with_piece(mut self, piece: &FingerprintPiece) -> Self {
        if piece.part != CallPart::Unaccepted {
            return self.with_call(&piece.fingerprint);
        }
        self.unaccepted.append(&piece.fingerprint, MOST_UNACCEPTED_FRAMES);
        self
    }

    pub fn joined(mut self) -> Fingerprint {
        self.calls.append(&self.unaccepted, usize::MAX);
        self.calls.append(&self.enrolment, usize::MAX);
        self.calls
    }
}
