//! Searches all the enrolled speakers for the voice of a watchlist entry.

use std::sync::Arc;

use tokio::sync::mpsc;

use super::state::{Reply, TrainerService};
use crate::claim::{Probe, SpeakerSearch};
use crate::ids::{FraudsterId, SpeakerId};
use crate::server::compute::compute_in_background;
use crate::server::error::invalid;
use crate::server::models::loaded::LoadedBundle;
use crate::server::{api, telemetry};
use crate::store::{Actor, Refusal, Store, StoreError};

const READ_AT_ONCE: u32 = 64;

struct Found {
    speakers: Vec<SpeakerId>,
    searched: usize,
}

fn texts(speakers: &[SpeakerId]) -> Vec<String> {
    speakers.iter().map(|speaker| speaker.as_str().into()).collect()
}

impl TrainerService {
    pub(super) async fn search_watchlist(
        &self,
        request: api::SearchWatchlistRequest,
    ) -> Reply<api::SearchWatchlistResponse> {
        let id = request.fraudster_id.parse().map_err(invalid("fraudster_id"))?;
        let _turn = self.searches.acquire().await;
        let Found { speakers, searched } = search(&self.store, &self.models.active(), &id).await?;
        Ok(api::SearchWatchlistResponse { speaker_ids: texts(&speakers), searched_count: searched as u64 })
    }

    /// Raises an alert for each speaker who has the entry's voice. That goes on even if the client gives up waiting.
    pub(super) async fn report_speakers_like(&self, id: FraudsterId) -> Reply<Vec<String>> {
        let (store, models, searches) = (Arc::clone(&self.store), Arc::clone(&self.models), Arc::clone(&self.searches));
        let reporting = async move {
            let _turn = searches.acquire().await;
            let speakers = search(&store, &models.active(), &id).await?.speakers;
            if !speakers.is_empty() {
                store.log_listed_speakers(&id, &speakers).await?;
            }
            speakers.iter().for_each(|_| telemetry::alerted(api::AlertKind::WatchlistSpeaker));
            Ok(texts(&speakers))
        };
        tokio::spawn(Actor::current().act(reporting)).await?
    }
}

/// One thread compares a page of speakers while the next is read.
async fn search(store: &Store, loaded: &LoadedBundle, id: &FraudsterId) -> Reply<Found> {
    let (entry, speech) = store.listed_speech(id).await?;
    let voiceprint = loaded.listed_voiceprint(&entry).await?.ok_or(Refusal::NoSuchFraudster)?;
    let (bundle, own, (sender, mut pages)) = (Arc::clone(&loaded.bundle), loaded.pool().await?.own, mpsc::channel(1));
    let compare = move || {
        let blocks: Vec<_> = speech.iter().flat_map(|kept| kept.blocks(bundle.engine.front_end())).collect();
        let (probe, mut search) = (Probe::new(&bundle, &blocks, Some(&voiceprint.model))?, SpeakerSearch::default());
        while let Some(page) = pages.blocking_recv() {
            search.add(&probe, page);
        }
        Some(Found { speakers: search.matches(&bundle, &own, &probe), searched: search.searched() })
    };
    let read = async move {
        let mut after = String::new();
        loop {
            let (stored, mut page) =
                (store.voiceprints(loaded.bundle.version(), &after, READ_AT_ONCE).await?, Vec::new());
            let Some((last, _)) = stored.last() else { return Reply::Ok(()) };
            after = last.as_str().into();
            for (speaker, voiceprint) in stored {
                let voiceprint = match voiceprint {
                    None => loaded.undamaged_voiceprint(speaker.clone()).await?.map(|(_, rebuilt)| rebuilt),
                    built => built,
                };
                page.extend(voiceprint.map(|voiceprint| (speaker, voiceprint)));
            }
            let _ = sender.send(page).await;
        }
    };
    let (found, ()) = tokio::try_join!(compute_in_background(1, compare), read)?;
    Ok(found.ok_or(StoreError::Damaged("watchlist entry"))?)
}
