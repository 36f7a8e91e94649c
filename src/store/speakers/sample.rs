//! A bounded sample of the deployment's real speakers, which leaves a load test's out.

use sqlx::Row;
use sqlx::any::AnyRow;

use crate::claim::MOST_OWN_SPEAKERS;
use crate::ids::SpeakerId;
use crate::store::database::columns::Columns;
use crate::store::error::StoreError;
use crate::store::handle::Store;

const MOST_DRAWN: usize = MOST_OWN_SPEAKERS;
const MOST_LATEST: usize = MOST_OWN_SPEAKERS / 2;

pub struct SampledSpeaker {
    pub speaker: SpeakerId,
    pub enrolment: String,
}

pub struct SpeakerSample {
    /// Those with the lowest enrolment ids. The ids are random, so any start of this list is a fair draw, and it
    /// changes only as the speakers do.
    pub drawn: Vec<SampledSpeaker>,
    /// Those who enrolled last. Some may be among the drawn.
    pub latest: Vec<SampledSpeaker>,
}

impl SpeakerSample {
    pub fn all(&self) -> impl Iterator<Item = &SampledSpeaker> {
        self.drawn.iter().chain(&self.latest)
    }
}

impl Store {
    pub async fn sample_speakers(&self) -> Result<SpeakerSample, StoreError> {
        let latest = "SELECT id, enrolment FROM speakers WHERE is_synthetic = 0 ORDER BY enrolled_at DESC LIMIT $1";
        let (drawn, latest) = (self.draw_speakers(MOST_DRAWN).await?, self.sampled(latest, MOST_LATEST).await?);
        Ok(SpeakerSample { drawn, latest })
    }

    /// A fair draw of up to `most`.
    pub async fn draw_speakers(&self, most: usize) -> Result<Vec<SampledSpeaker>, StoreError> {
        self.sampled("SELECT id, enrolment FROM speakers WHERE is_synthetic = 0 ORDER BY enrolment LIMIT $1", most)
            .await
    }

    async fn sampled(&self, query: &'static str, most: usize) -> Result<Vec<SampledSpeaker>, StoreError> {
        let sampled = |row: &AnyRow| Ok(SampledSpeaker { speaker: row.parsed("id")?, enrolment: row.try_get(1)? });
        self.database.all(sqlx::query(query).bind(most as i64)).await?.iter().map(sampled).collect()
    }
}
