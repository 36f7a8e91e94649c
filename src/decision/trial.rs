//! Calls whose truth is known, which systems are fitted to.

use std::sync::Arc;

use super::cohort::Cohort;
use super::evidence::{Evidence, Novelty};

pub(super) const FEWEST_TRIALS_PER_CLASS: usize = 10;

#[derive(Debug, thiserror::Error)]
#[error("too few trials to fit a decision: more speakers need two or more recordings")]
pub struct FitError;

pub struct Trial {
    pub is_genuine: bool,
    /// 0 or 1. No speaker is in both folds.
    pub fold: usize,
    /// The kind of condition that the call came through.
    pub kind: Arc<str>,
    /// Whether the claimed speaker enrolled through the very same condition.
    pub is_shared: bool,
    pub cohort: Cohort,
    pub novelty: Novelty,
    /// The evidence at each look that a policy could decide on.
    pub looks: Vec<Evidence>,
}

impl Trial {
    /// The kind of speech that is as the corpus has it.
    pub const CLEAN: &str = "clean";
    /// The kind of speech that is narrowed to a few sounds.
    pub const SCRIPT: &str = "script";
    /// The kind of a call that shares the account's condition, and then goes over a line of its own.
    pub const BEHIND_A_LINE: &str = "behind a line";

    pub fn last_look(&self) -> &Evidence {
        self.looks.last().expect("a trial has a look")
    }
}

/// Splits items by fold, and thins each class evenly to at most `most`.
pub fn thinned_folds<T>(
    items: &[T],
    most: usize,
    fold_and_class: impl Fn(&T) -> (usize, bool),
) -> Result<[Vec<&T>; 2], FitError> {
    let mut folds = [Vec::new(), Vec::new()];
    for (fold, is_genuine) in [(0, true), (0, false), (1, true), (1, false)] {
        let class: Vec<&T> = items.iter().filter(|item| fold_and_class(item) == (fold, is_genuine)).collect();
        if class.len() < FEWEST_TRIALS_PER_CLASS {
            return Err(FitError);
        }
        let kept = class.len().min(most / 2);
        folds[fold].extend((0..kept).map(|n| class[n * class.len() / kept]));
    }
    Ok(folds)
}
