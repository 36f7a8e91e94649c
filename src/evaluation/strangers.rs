//! Tells which of a deployment's speakers are different people, and how far apart they are.

use std::sync::Arc;

use rayon::prelude::*;

use crate::bundle::{Bundle, Voiceprint};
use crate::claim::CohortPool;

/// The cohorts' rule misses about a quarter of second ids, which would double a false-accept rate of 1%. Most of those
/// lie within this share of the near quartile of a speaker's distances.
const SECOND_ID_SHARE: f32 = 0.94;
/// A person has few ids, whereas many people may share a line. So only this many of the nearest are in doubt.
const MOST_IN_DOUBT: usize = 3;

/// Someone else, as seen from one speaker.
#[derive(Debug, Clone, Copy)]
pub struct Stranger {
    /// Their place among the speakers.
    pub speaker: usize,
    pub distance: f32,
}

/// For each speaker, the others, nearest first. A pair is left out where either one's cohort would take the other for
/// the same person under a second id, or where each stands out among the other's nearest.
pub fn strangers(bundle: &Bundle, speakers: &[Arc<Voiceprint>]) -> Vec<Vec<Stranger>> {
    let pool = CohortPool::new(&bundle.pool, speakers, bundle.decider.duplicates);
    let seen_from = |speaker: usize| -> Vec<Stranger> {
        let others = (0..speakers.len()).filter(|&other| other != speaker);
        let kept = pool.around(&speakers[speaker]).ranking(others, |_| true).cohort(usize::MAX).members;
        let own = kept.into_iter().filter(|member| member.is_own);
        own.map(|member| Stranger { speaker: member.index - bundle.pool.len(), distance: member.distance }).collect()
    };
    let mut strangers: Vec<Vec<Stranger>> = (0..speakers.len()).into_par_iter().map(seen_from).collect();
    let is_kept = as_table(&strangers);
    for (speaker, others) in strangers.iter_mut().enumerate() {
        others.retain(|other| is_kept[other.speaker][speaker]);
    }
    let in_doubt: Vec<Vec<usize>> = strangers.iter().map(|others| possible_second_ids(others)).collect();
    for (speaker, others) in strangers.iter_mut().enumerate() {
        others.retain(|other| {
            !(in_doubt[speaker].contains(&other.speaker) && in_doubt[other.speaker].contains(&speaker))
        });
    }
    strangers
}

fn possible_second_ids(others: &[Stranger]) -> Vec<usize> {
    let stands_out = |other: &&Stranger| other.distance < SECOND_ID_SHARE * others[others.len() / 4].distance;
    others.iter().take(MOST_IN_DOUBT).filter(stands_out).map(|other| other.speaker).collect()
}

/// Whether the column's speaker is among the row's strangers.
pub fn as_table(strangers: &[Vec<Stranger>]) -> Vec<Vec<bool>> {
    let row = |others: &Vec<Stranger>| {
        let mut row = vec![false; strangers.len()];
        others.iter().for_each(|other| row[other.speaker] = true);
        row
    };
    strangers.iter().map(row).collect()
}
