//! Scores each look at a call, and says when the evidence is enough.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::cohort::{COHORT_SIZE, Cohort, Ranking};
use super::evidence::{Evidence, Novelty};
use super::outcome::Reason;
use super::policy::Policy;
use super::script::ScriptGuard;
use super::threshold::Covariates;
use super::tier::{Scores, Tier};
use super::trial::{FitError, Shared, Trial};
use crate::features::frames_in;

/// The fewer own speakers there are, the less a cohort shows of what the deployment's callers share.
/// So there is a system for each of these counts, and a call uses the highest that its pool reaches.
pub const OWN_SPEAKER_TIERS: [usize; 4] = [0, 4, 12, 28];
/// With no own speakers, holding the rate in the harshest simulated rooms would turn most genuine callers
/// away everywhere. There it may be this many times higher.
const COLD_LEEWAY: f64 = 4.0;
/// With fewer, own speakers cannot show that the callers share nothing.
const OWN_SPEAKERS_TO_KNOW_SET_UP: usize = 12;
/// The share of simulated claims with nothing in common that count as unrelated.
const UNRELATED_SHARE: f32 = 0.95;
/// Where callers share nothing, the nearest own speakers guard against little, so duplicates are sought more keenly.
const UNRELATED_DUPLICATE_MARGIN: f32 = 0.05;
/// That also takes some near strangers out of cohorts, which on held-out speakers let in a third more impostors.
const UNRELATED_RATE_SHARE: f64 = 0.75;

/// While more speech may come, a reject needs odds of about 150 to 1 against the claim.
const EARLY_REJECT: f32 = -5.0;
/// At the end, about 3 to 1.
const LAST_REJECT: f32 = -1.0;

/// The trained system that decides calls.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Decider {
    pub(crate) tiers: Vec<Tier>,
    /// For claims that the own speakers are known to share nothing with. They need less guard against it.
    pub(crate) unrelated: Tier,
    pub(crate) most_unrelated_bias: f32,
    pub(crate) script_guard: ScriptGuard,
}

fn is_unrelated(cohort: &Cohort, most_bias: f32) -> bool {
    cohort.own_speakers >= OWN_SPEAKERS_TO_KNOW_SET_UP && cohort.own_speaker_bias <= most_bias
}

impl Decider {
    pub const NAME: &str = "two-sided";

    pub fn fit(trials: &[Trial]) -> Result<Self, FitError> {
        // A simulated vocabulary leaves marks that a real one does not, so no system learns from those calls.
        let (scripted, free): (Vec<&Trial>, Vec<&Trial>) = trials.iter().partition(|trial| trial.shared.vocabulary);
        let those = |is_wanted: &dyn Fn(&Trial) -> bool| -> Vec<&Trial> {
            free.iter().copied().filter(|trial| is_wanted(trial)).collect()
        };
        let fit = |tier: usize| Tier::fit(&those(&|trial| trial.tier == tier), true);
        let tiers: Vec<Tier> = (0..OWN_SPEAKER_TIERS.len()).into_par_iter().map(fit).collect::<Result<_, _>>()?;

        let rate = Policy::default().false_accept_rate().fraction();
        let kinds: (Vec<&Trial>, Vec<&Trial>) =
            scripted.iter().filter(|trial| !trial.is_genuine).partition(|trial| trial.shared.line);
        let scripted_level = tiers[0].level_for(&kinds.0, rate)?.max(tiers[0].level_for(&kinds.1, rate)?);
        let surcharge = scripted_level - tiers[0].thresholds.level(rate, COLD_LEEWAY * rate);
        let repetitions: Vec<f32> = free.iter().map(|trial| trial.novelty.repetition).collect();

        let apart = those(&|trial| trial.shared == Shared::default() && is_unrelated(&trial.cohort, f32::MAX));
        let mut biases: Vec<f32> = apart.iter().map(|trial| trial.cohort.own_speaker_bias).collect();
        biases.sort_by(f32::total_cmp);
        let most_unrelated_bias =
            biases.get((UNRELATED_SHARE * biases.len() as f32) as usize).copied().unwrap_or(f32::MIN);
        // A small corpus cannot fill a deployment that large, and its last tier then serves for all.
        let unrelated = Tier::fit(&those(&|trial| is_unrelated(&trial.cohort, most_unrelated_bias)), false);
        Ok(Self {
            unrelated: unrelated.unwrap_or_else(|_| tiers[tiers.len() - 1].clone()),
            most_unrelated_bias,
            script_guard: ScriptGuard::new(&repetitions, surcharge),
            tiers,
        })
    }

    /// With thresholds that also hold the rate for these impostors, who are a deployment's own speakers.
    pub fn recalibrated(&self, trials: &[Trial]) -> Self {
        let impostors = trials.iter().filter(|trial| !trial.is_genuine);
        let (unrelated, related): (Vec<&Trial>, Vec<&Trial>) =
            impostors.partition(|trial| is_unrelated(&trial.cohort, self.most_unrelated_bias));
        let tier = |(place, tier): (usize, &Tier)| {
            tier.recalibrated(&related.iter().copied().filter(|trial| trial.tier == place).collect::<Vec<_>>())
        };
        let repetitions: Vec<f32> = trials.iter().map(|trial| trial.novelty.repetition).collect();
        Self {
            tiers: self.tiers.iter().enumerate().map(tier).collect(),
            unrelated: self.unrelated.recalibrated(&unrelated),
            most_unrelated_bias: self.most_unrelated_bias,
            script_guard: self.script_guard.recentred(&repetitions),
        }
    }

    pub fn is_valid(&self) -> bool {
        self.tiers.len() == OWN_SPEAKER_TIERS.len()
            && self.script_guard.is_valid()
            && self.tiers.iter().chain([&self.unrelated]).all(Tier::is_valid)
    }

    /// The cohort that this system judges a claim with.
    pub fn cohort(&self, ranking: &Ranking) -> Cohort {
        let cohort = ranking.cohort(COHORT_SIZE);
        if !is_unrelated(&cohort, self.most_unrelated_bias) {
            return cohort;
        }
        Cohort {
            members: ranking.clone().without_duplicates(UNRELATED_DUPLICATE_MARGIN).cohort(COHORT_SIZE).members,
            ..cohort
        }
    }

    pub fn judge<'a>(&'a self, cohort: &'a Cohort, novelty: Novelty, policy: Policy) -> Judge<'a> {
        let rate = policy.false_accept_rate().fraction();
        let (tier, rate) = match is_unrelated(cohort, self.most_unrelated_bias) {
            true => (&self.unrelated, UNRELATED_RATE_SHARE * rate),
            false => (&self.tiers[OWN_SPEAKER_TIERS.partition_point(|&least| least <= cohort.own_speakers) - 1], rate),
        };
        let leeway = if cohort.own_speakers < OWN_SPEAKER_TIERS[1] { COLD_LEEWAY } else { 1.0 };
        let level = tier.thresholds.level(rate, leeway * rate)
            + self.script_guard.surcharge(novelty.repetition, cohort.own_speakers);
        Judge { tier, level, cohort, novelty, policy }
    }
}

/// One look at a call. It is all zeros before any speech.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Assessment {
    pub frames: usize,
    pub scores: Scores,
    /// The log-likelihood ratio that an accept needs at this look.
    pub threshold: f32,
}

/// A [`Decider`] set up for one claim under one policy.
pub struct Judge<'a> {
    tier: &'a Tier,
    /// The threshold in usual circumstances.
    level: f32,
    cohort: &'a Cohort,
    novelty: Novelty,
    policy: Policy,
}

impl Judge<'_> {
    pub fn assess(&self, evidence: &Evidence) -> Assessment {
        if evidence.frames == 0 {
            return Assessment::default();
        }
        let circumstances = Covariates::new(evidence, self.cohort, self.novelty);
        Assessment {
            frames: evidence.frames,
            scores: self.tier.scores(evidence, self.cohort, self.novelty),
            threshold: self.tier.thresholds.at(self.level, &circumstances),
        }
    }

    /// The decision, where this look allows one before the audio ends.
    pub fn early_verdict(&self, look: Assessment) -> Option<Reason> {
        let is_clear = !(EARLY_REJECT..look.threshold).contains(&look.scores.log_likelihood_ratio);
        let (least, most) = (frames_in(self.policy.least_speech()), frames_in(self.policy.most_speech()));
        (look.frames >= most || (look.frames >= least && is_clear)).then(|| self.last_verdict(look))
    }

    /// The decision when no more speech will be heard.
    pub fn last_verdict(&self, look: Assessment) -> Reason {
        match look.scores.log_likelihood_ratio {
            _ if look.frames < frames_in(self.policy.least_speech()) => Reason::NotEnoughSpeech,
            ratio if ratio >= look.threshold => Reason::Match,
            ratio if ratio < LAST_REJECT => Reason::Mismatch,
            _ => Reason::Uncertain,
        }
    }
}
