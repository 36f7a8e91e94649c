//! Plays a deployment's own speakers as impostors on each other's accounts.

use std::sync::Arc;

use rayon::prelude::*;

use super::own_rate::{ImpostorTrial, ImpostorTrials};
use super::strangers::{as_table, strangers};
use crate::bundle::{Bundle, Voiceprint};
use crate::call::RecordedCall;
use crate::claim::{Claim, CohortPool, Neighbourhood};
use crate::decision::COHORT_SIZE;
use crate::decision::{Policy, Reason};
use crate::features::{BLOCK_FRAMES, KeptSpeech, frames_in};

/// Fewer people than this say too little about a rate.
pub const FEWEST_PEOPLE: usize = 10;

pub struct OwnSpeaker {
    pub voiceprint: Arc<Voiceprint>,
    /// Whether cohorts draw on them.
    pub is_in_pool: bool,
    /// From [`speech_for_a_call`]. A speaker with none neither calls nor is claimed.
    pub call: Vec<KeptSpeech>,
}

/// The start of a speaker's kept speech, as much as a call could use.
pub fn speech_for_a_call(recordings: &[KeptSpeech]) -> Vec<KeptSpeech> {
    let mut wanted = Policy::MOST_BLOCKS;
    let part = |recording: &KeptSpeech| {
        let part = recording.with_blocks(|block| block < wanted)?;
        wanted = wanted.saturating_sub(part.frames().div_ceil(BLOCK_FRAMES));
        Some(part)
    };
    recordings.iter().map_while(part).collect()
}

/// Each caller claims the nearer half of the accounts, since an impostor picks someone of their own sex. Gives `None`
/// where the callers are too few people.
pub fn play_impostors(bundle: &Bundle, speakers: &[OwnSpeaker], policy: Policy) -> Option<ImpostorTrials> {
    let voiceprints: Vec<_> = speakers.iter().map(|speaker| Arc::clone(&speaker.voiceprint)).collect();
    let strangers = strangers(bundle, &voiceprints);
    let are_strangers = as_table(&strangers);
    let callers: Vec<usize> = (0..speakers.len()).filter(|&speaker| !speakers[speaker].call.is_empty()).collect();
    let person = people(&callers, &are_strangers);
    if callers.iter().filter(|&&caller| person[caller] == caller).count() < FEWEST_PEOPLE {
        return None;
    }

    let members: Vec<usize> = (0..speakers.len()).filter(|&speaker| speakers[speaker].is_in_pool).collect();
    let pool =
        CohortPool::new(&bundle.pool, members.iter().map(|&member| &voiceprints[member]), bundle.decider.duplicates);
    let account = |speaker: usize| callers.contains(&speaker).then(|| pool.around(&voiceprints[speaker]));
    let accounts: Vec<Option<Neighbourhood>> = (0..speakers.len()).into_par_iter().map(account).collect();
    let trials_of = |&caller: &usize| -> Vec<ImpostorTrial> {
        let is_another_person = |other: usize| are_strangers[caller][other] && person[other] != person[caller];
        let others = strangers[caller].iter().map(|other| other.speaker).filter(|&other| is_another_person(other));
        let mut targets: Vec<_> = others.filter_map(|other| Some((other, accounts[other].as_ref()?))).collect();
        targets.truncate(targets.len().div_ceil(2));
        let claim = |claimed: usize, account: &Neighbourhood| {
            // A real impostor is not enrolled, so none of the caller's ids may be in the cohort.
            let own = (0..members.len()).filter(|&n| members[n] != claimed && is_another_person(members[n]));
            account.claim(account.ranking(own, |_| true).cohort(COHORT_SIZE))
        };
        let claims: Vec<Claim> = targets.iter().map(|&(claimed, account)| claim(claimed, account)).collect();
        let speech = speakers[caller].call.iter().flat_map(|part| part.blocks(bundle.engine.front_end())).collect();
        let call = RecordedCall::new(&bundle.engine, claims.iter().flat_map(Claim::voiceprints), speech);
        let trials = targets.iter().zip(&claims).map(|(&(claimed, _), claim)| ImpostorTrial {
            caller: person[caller],
            claimed: person[claimed],
            margin: best_margin(bundle, &call, claim, policy),
        });
        trials.collect()
    };
    ImpostorTrials::new(callers.par_iter().flat_map_iter(trials_of).collect())
}

/// Numbers each speaker by the first caller who seems to be the same person. A speaker is compared only with each
/// person's first id, so that a chain of similar voices does not become one person.
fn people(callers: &[usize], are_strangers: &[Vec<bool>]) -> Vec<usize> {
    let (mut person, mut first_ids): (Vec<usize>, Vec<usize>) = ((0..are_strangers.len()).collect(), Vec::new());
    for &caller in callers {
        match first_ids.iter().find(|&&first| !are_strangers[caller][first]) {
            Some(&first) => person[caller] = first,
            None => first_ids.push(caller),
        }
    }
    person
}

/// How far the call's score gets above its threshold, at the best of the looks that a live call would take.
fn best_margin(bundle: &Bundle, call: &RecordedCall, claim: &Claim, policy: Policy) -> f32 {
    let judge = claim.judge(bundle, policy);
    let allowed = frames_in(policy.least_speech())..=frames_in(policy.most_speech());
    let looks = call.decisive_looks(claim).into_iter().filter(|evidence| allowed.contains(&evidence.frames));
    looks
        .map(|evidence| judge.assess(&evidence))
        .take_while(|&look| judge.early_verdict(look) != Some(Reason::Mismatch))
        .map(|look| look.scores.log_likelihood_ratio - look.threshold)
        .fold(f32::NEG_INFINITY, f32::max)
}
