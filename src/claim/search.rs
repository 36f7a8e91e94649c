//! Finds who has some voice among all of a deployment's speakers, who are too many to hold in memory.

use std::sync::Arc;

use super::list::Probe;
use super::pool::OwnPool;
use super::similarity::Background;
use crate::bundle::{Bundle, Voiceprint};
use crate::ids::SpeakerId;

/// No search names more speakers than this.
const MOST_MATCHES: usize = 200;
/// The share of searches that name a stranger, until each speaker's share of that would be too rare to catch anyone.
const FALSE_ALARM_RATE: f64 = 0.01;
const RATES_FOR_ONE: [f64; 2] = [2e-6, 1e-4];
/// Judging by the GMMs is slow, so the search ends after this many candidates in a row have failed.
const MOST_MISSES: usize = 5;

struct Candidate {
    rough_score: f32,
    speaker: SpeakerId,
    voiceprint: Arc<Voiceprint>,
}

/// The nearest of the speakers whom it has been shown.
#[derive(Default)]
pub struct SpeakerSearch {
    nearest: Vec<Candidate>,
    searched: usize,
}

impl SpeakerSearch {
    pub fn add(&mut self, probe: &Probe, speakers: Vec<(SpeakerId, Voiceprint)>) {
        self.searched += speakers.len();
        let candidate = |(speaker, voiceprint)| Candidate {
            rough_score: probe.rough_score(&voiceprint),
            speaker,
            voiceprint: Arc::new(voiceprint),
        };
        self.nearest.extend(speakers.into_iter().map(candidate));
        self.nearest.sort_by(|a, b| b.rough_score.total_cmp(&a.rough_score));
        self.nearest.truncate(MOST_MATCHES);
    }

    pub fn searched(&self) -> usize {
        self.searched
    }

    /// Those who have the voice, nearest first.
    pub fn matches(&self, bundle: &Bundle, own: &OwnPool, probe: &Probe) -> Vec<SpeakerId> {
        let (rate, background) =
            ((FALSE_ALARM_RATE / self.searched as f64).clamp(RATES_FOR_ONE[0], RATES_FOR_ONE[1]), Background::of(own));
        let (mut matches, mut misses) = (Vec::new(), 0);
        for Candidate { speaker, voiceprint, .. } in &self.nearest {
            let by_gmms = || probe.likeness(&own.claim(bundle, Some(speaker), voiceprint)).keen_margin_at(rate, 1.0);
            if background.margin(bundle, probe.voice(), &voiceprint.model, rate).unwrap_or_else(by_gmms) >= 0.0 {
                matches.push(speaker.clone());
                misses = 0;
            } else if misses == MOST_MISSES {
                break;
            } else {
                misses += 1;
            }
        }
        matches
    }
}
