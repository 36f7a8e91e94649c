//! Finds the voices in enrolment audio. An agent or a prompt that got into a voiceprint would open the account to
//! anyone who has the same voice on the line.
//!
//! The encoder groups the speech by its sound. The bundle's engine then helps to say which groups are one person, and
//! says who is a known agent.

use std::cell::OnceCell;
use std::sync::Arc;

use ndarray::Array2;

use super::clustering::{gap, groups};
use super::encoder::{encode, encoder_features};
use super::turns::{Timeline, changes};
use crate::bundle::{Bundle, Voiceprint};
use crate::claim::{Claim, Likeness, OwnPool, Probe};
use crate::features::{SpeechBlock, masked_blocks};
use crate::ids::AgentId;
use crate::signals::{AGENT_FALSE_ALARM_RATE, Agents};

/// A group with less speech than this cannot be judged, so it belongs to no voice.
const FEWEST_BLOCKS: usize = 6;
/// Two groups are two people where their gap, less what the engine finds in common, is over this.
const MOST_DIFFERENCE: f32 = 0.225;
/// What a nat of the engine's log-likelihood ratio takes from the difference.
const RATIO_WEIGHT: f32 = 0.025;
/// People take turns, whereas one person's sound drifts. So the logarithm of the count of turns is added, times this.
const TURN_WEIGHT: f32 = 0.04;
const MOST_TURNS: usize = 8;
/// Another line alone makes a wide gap, so it counts only up to this. Between recordings another line is usual.
const MOST_GAP: f32 = 0.3;
const MOST_GAP_BETWEEN_RECORDINGS: f32 = 0.175;
/// The GMMs alone take most people on another line for strangers, so there it needs a far lower ratio.
const MOST_GAP_BETWEEN_LINES: f32 = 0.125;
/// Another recording may be of anyone, so it joins a voice only at this log-likelihood ratio.
const LEAST_RATIO_TO_JOIN: f32 = 1.5;
/// One voice stands out as an agent's where its log-likelihood ratio leads the others' by this much.
const CLEAR_LEAD: f32 = 2.5;
/// The engine hears this many runs of a voice's blocks, of this length.
const SAMPLED_RUNS: usize = 10;
const RUN_BLOCKS: usize = 4;

#[derive(Clone, Copy)]
pub struct VoiceSearch<'a> {
    pub bundle: &'a Bundle,
    pub agents: &'a Agents,
}

pub struct Voice {
    /// Its places in the [`Timeline`], in order.
    pub blocks: Vec<usize>,
    pub agent: Option<AgentId>,
    claim: OnceCell<Option<Claim>>,
}

/// How a group differs from a voice. One that is too alike to be another voice, but may not join, is left out.
struct Difference {
    size: f32,
    may_join: bool,
}

struct Diariser<'a> {
    bundle: &'a Bundle,
    timeline: &'a Timeline,
    recordings: Vec<(&'a Vec<f32>, &'a Vec<bool>)>,
    vectors: Array2<f32>,
    /// Most recordings have one sound, and then the engine never needs them.
    speech: OnceCell<Vec<SpeechBlock>>,
}

impl VoiceSearch<'_> {
    pub(super) fn voices(self, recordings: &[Vec<f32>], masks: &[Vec<bool>], timeline: &Timeline) -> Vec<Voice> {
        let recordings: Vec<_> = recordings.iter().zip(masks).filter(|(_, mask)| mask.contains(&true)).collect();
        let vectors = encode(recordings.iter().flat_map(|(samples, mask)| encoder_features(samples, mask)));
        let diariser = Diariser { bundle: self.bundle, timeline, recordings, vectors, speech: OnceCell::new() };
        let mut voices = diariser.voices();
        if !self.agents.is_empty() {
            let samples: Vec<_> = voices.iter().map(|voice| diariser.sample(&voice.blocks)).collect();
            let probes: Vec<_> = samples.iter().map(|sample| Probe::new(self.bundle, sample, None)).collect();
            (0..voices.len()).for_each(|voice| voices[voice].agent = self.agent(&probes, voice));
        }
        voices
    }

    /// Agents mostly say most, so a weaker likeness will do for the first voice, where none of the others has it.
    /// The others need a stronger one, since a mistake there leaves an unknown agent as the customer.
    fn agent(self, voices: &[Option<Probe>], voice: usize) -> Option<AgentId> {
        let (agent, likeness) = self.agents.nearest(voices[voice].as_ref()?)?;
        let others = (0..voices.len()).filter(|&other| other != voice).filter_map(|other| voices[other].as_ref());
        let rival = others.map(|other| self.agents.likeness(agent, other).log_likelihood_ratio()).reduce(f32::max);
        let stands_out = rival.is_some_and(|rival| likeness.log_likelihood_ratio() - rival >= CLEAR_LEAD);
        let rate = AGENT_FALSE_ALARM_RATE / self.agents.len() as f64;
        let leeways = match (voice, stands_out) {
            (0, true) => 2.0,
            (0, false) => 1.0,
            (_, true) => 0.5,
            (_, false) => 0.0,
        };
        (likeness.keen_margin_at(rate, leeways) >= 0.0).then(|| agent.id.clone())
    }
}

impl Diariser<'_> {
    fn voices(&self) -> Vec<Voice> {
        let (mut groups, voice) =
            (groups(self.vectors.view()).into_iter(), |blocks| Voice { blocks, agent: None, claim: OnceCell::new() });
        let mut voices: Vec<Voice> =
            groups.next().filter(|largest| !largest.is_empty()).map(voice).into_iter().collect();
        for group in groups.take_while(|group| group.len() >= FEWEST_BLOCKS) {
            let sample = self.sample(&group);
            let probe = Probe::new(self.bundle, &sample, None);
            let differences = voices.iter_mut().map(|voice| (self.difference(voice, &group, probe.as_ref()), voice));
            match differences.min_by(|a, b| a.0.size.total_cmp(&b.0.size)) {
                Some((Difference { size: ..=MOST_DIFFERENCE, may_join: false }, _)) => {}
                Some((Difference { size: ..=MOST_DIFFERENCE, .. }, nearest)) => {
                    nearest.blocks.extend(group);
                    nearest.blocks.sort_unstable();
                    nearest.claim.take();
                }
                _ => voices.push(voice(group)),
            }
        }
        voices
    }

    fn difference(&self, voice: &Voice, group: &[usize], probe: Option<&Probe>) -> Difference {
        let claim = voice.claim.get_or_init(|| {
            let voiceprint = Voiceprint::new(&self.bundle.engine, &[self.sample(&voice.blocks)]).ok()?;
            Some(OwnPool::default().claim(self.bundle, None, &Arc::new(voiceprint)))
        });
        let likeness = probe.zip(claim.as_ref()).map(|(probe, claim)| probe.likeness(claim));
        let ratio = likeness.as_ref().map_or(0.0, Likeness::log_likelihood_ratio);
        let whole = [&voice.blocks, group];
        let (met, gap) = (self.timeline.meeting(whole), |pair| gap(self.vectors.view(), pair));
        let have_met = met.iter().all(|blocks| blocks.len() >= FEWEST_BLOCKS);
        let by_sound = if have_met {
            gap(met).min(MOST_GAP) + TURN_WEIGHT * (changes(met).min(MOST_TURNS) as f32).ln()
        } else if likeness.is_some_and(|likeness| likeness.is_blinded_by_line()) {
            gap(whole).min(MOST_GAP_BETWEEN_LINES)
        } else {
            gap(whole).min(MOST_GAP_BETWEEN_RECORDINGS)
        };
        Difference { size: by_sound - RATIO_WEIGHT * ratio, may_join: have_met || ratio >= LEAST_RATIO_TO_JOIN }
    }

    /// Some of these blocks, evenly spread.
    fn sample(&self, blocks: &[usize]) -> Vec<SpeechBlock> {
        let blocks_of =
            |&(samples, mask): &(&Vec<f32>, &Vec<bool>)| masked_blocks(self.bundle.engine.front_end(), samples, mask);
        let speech = self.speech.get_or_init(|| self.recordings.iter().flat_map(blocks_of).collect());
        let runs: Vec<&[usize]> = blocks.chunks(RUN_BLOCKS).collect();
        let count = runs.len().min(SAMPLED_RUNS);
        (0..count).flat_map(|run| runs[run * runs.len() / count]).map(|&block| speech[block].clone()).collect()
    }
}
