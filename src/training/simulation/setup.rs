//! What some callers have in common: a simulated condition, a real one, or a script.

use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{Rng, RngExt};
use strum::IntoEnumIterator;

use super::condition::{Condition, Kind};
use super::vocabulary::Vocabulary;
use crate::decision::Trial;
use crate::features::{FrontEndSettings, foreground_mask, speech_mask};
use crate::training::corpus::{Corpus, Speaker, floats};

const CROWD_VOICES: usize = 8;
/// Each fold's models are fitted without one kind of condition in this many, so that calibration meets some as new.
const HELD_OUT_ONE_IN: usize = 4;

/// A kind of set-up. The false-accept rate is held for each.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Family {
    Clean,
    Simulated(Kind),
    /// The real condition at this place in [`Corpus::conditions`].
    Recorded(usize),
    /// Two conditions, one after the other.
    Mixed,
    /// The callers all say the same few words.
    Script,
    /// Clean lines, for a deployment whose callers sound alike, as they do where all have one accent.
    Neighbours,
}

impl Family {
    pub fn all(corpus: &Corpus) -> impl Iterator<Item = Self> {
        let conditions = Kind::iter().map(Self::Simulated).chain((0..corpus.conditions.len()).map(Self::Recorded));
        conditions.chain([Self::Clean, Self::Mixed, Self::Script])
    }

    /// One condition for this speaker. Ordinary lines are the commonest.
    pub fn random(speaker: &Speaker, rng: &mut impl Rng) -> Self {
        match speaker.copies.keys().choose(rng) {
            _ if rng.random_bool(0.3) => Self::Simulated(Kind::Line),
            Some(&place) if rng.random_bool(0.4) => Self::Recorded(place),
            _ => Self::Simulated(random_kind(rng)),
        }
    }

    pub fn name(self, corpus: &Corpus) -> String {
        match self {
            Self::Clean => Trial::CLEAN.into(),
            Self::Simulated(kind) => <&str>::from(kind).into(),
            Self::Recorded(place) => format!("recorded {}", corpus.conditions[place]),
            Self::Mixed => "mixed".into(),
            Self::Script => Trial::SCRIPT.into(),
            Self::Neighbours => "neighbours".into(),
        }
    }

    /// Whether the models that score `fold` are fitted without this kind.
    pub fn is_held_out_for(self, fold: usize) -> bool {
        match self {
            Self::Simulated(Kind::Line) | Self::Clean | Self::Mixed | Self::Script | Self::Neighbours => false,
            Self::Simulated(kind) => kind as usize % HELD_OUT_ONE_IN == fold,
            Self::Recorded(place) => place % HELD_OUT_ONE_IN == fold,
        }
    }
}

fn random_kind(rng: &mut impl Rng) -> Kind {
    Kind::iter().choose(rng).expect("there are kinds")
}

/// One member of a [`Family`].
pub struct Setup<'a> {
    pub family: Family,
    copy: Option<usize>,
    conditions: Vec<Condition>,
    crowd: Vec<&'a [i16]>,
    vocabulary: Option<Vocabulary>,
}

/// Audio, and which of its frames are speech.
pub struct Speech {
    pub samples: Vec<f32>,
    pub mask: Vec<bool>,
}

impl<'a> Setup<'a> {
    pub fn new(family: Family, corpus: &'a Corpus, front_end: &FrontEndSettings, rng: &mut impl Rng) -> Self {
        let (copy, kinds) = match family {
            Family::Clean | Family::Neighbours => (None, vec![]),
            Family::Simulated(kind) => (None, vec![kind]),
            Family::Recorded(place) => (Some(place), vec![]),
            Family::Mixed => match (0..corpus.conditions.len()).choose(rng) {
                Some(place) if rng.random_bool(0.5) => (Some(place), vec![Kind::Line]),
                _ => (None, vec![random_kind(rng), Kind::Line]),
            },
            Family::Script => (None, rng.random_bool(0.5).then_some(Kind::Pace).into_iter().collect()),
        };
        Self {
            family,
            copy,
            conditions: kinds.into_iter().map(|kind| Condition::random(kind, rng)).collect(),
            crowd: corpus.speakers.sample(rng, CROWD_VOICES).map(Speaker::usual_enrolment).collect(),
            vocabulary: (family == Family::Script).then(|| Vocabulary::random(corpus, front_end, rng)),
        }
    }

    /// An ordinary telephone line.
    pub fn line(corpus: &'a Corpus, rng: &mut impl Rng) -> Self {
        Self::new(Family::Simulated(Kind::Line), corpus, &FrontEndSettings::standard(), rng)
    }

    /// Those of a speaker's recordings that can be heard in this set-up, from the first.
    pub fn recordings<'s>(&self, speaker: &'s Speaker) -> &'s [Vec<i16>] {
        self.copy.map_or(&speaker.recordings, |place| speaker.copies.get(&place).map_or(&[], Vec::as_slice))
    }

    /// A random excerpt of one of [`Self::recordings`], as it is heard. A script reads more, since it keeps only a part.
    pub fn excerpt(&self, recording: &[i16], length: usize, rng: &mut impl Rng) -> Vec<f32> {
        let length = (length * if self.vocabulary.is_some() { Vocabulary::AUDIO_READ } else { 1 }).min(recording.len());
        let excerpt = floats(&recording[rng.random_range(0..=recording.len() - length)..][..length]);
        self.apply(excerpt, rng)
    }

    pub fn apply(&self, samples: Vec<f32>, rng: &mut impl Rng) -> Vec<f32> {
        self.conditions.iter().fold(samples, |samples, condition| condition.apply(&samples, &self.crowd, rng))
    }

    /// The speech in an excerpt, as a call finds it.
    pub fn call(&self, samples: Vec<f32>, front_end: &FrontEndSettings) -> Speech {
        self.scripted(Speech { mask: speech_mask(&samples), samples }, front_end)
    }

    /// The speech in an excerpt, as an enrolment finds it.
    pub fn enrolment(&self, samples: Vec<f32>, front_end: &FrontEndSettings) -> Speech {
        self.scripted(Speech { mask: foreground_mask(&samples), samples }, front_end)
    }

    fn scripted(&self, mut speech: Speech, front_end: &FrontEndSettings) -> Speech {
        self.vocabulary.iter().for_each(|words| words.narrow(front_end, &speech.samples, &mut speech.mask));
        speech
    }
}

/// An excerpt of `speaker` through a random condition of its own, with the condition's kind.
pub fn augmented(
    speaker: &Speaker,
    length: usize,
    corpus: &Corpus,
    front_end: &FrontEndSettings,
    rng: &mut impl Rng,
) -> (Family, Vec<f32>) {
    let setup = Setup::new(Family::random(speaker, rng), corpus, front_end, rng);
    let recording = setup.recordings(speaker).choose(rng).expect("the family was drawn for this speaker");
    (setup.family, setup.excerpt(recording, length, rng))
}
