//! Simulated conditions of a call, which an account and its impostors may share.

use std::ops::Range;

use rand::{Rng, RngExt};

use super::background::Background;
use super::channel::{handset, narrow_band, room};
use super::codec::{LpcCodec, TransformCodec};
use super::effects::{Clipper, Compressor, Denoiser, PacketLoss, paced, roughened};
use super::signal::{Filter, at_speech_level, mixed};

/// A family of conditions, which runs from mild to harsh.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, strum::EnumIter, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    /// A handset and noise, sometimes in a room.
    Line,
    /// From a small office to a speakerphone.
    Room,
    Crowd,
    /// Hum, buzz and whine.
    Tones,
    Music,
    Denoiser,
    Compressor,
    /// Clipping in a narrowed band.
    Distortion,
    LpcCodec,
    TransformCodec,
    PacketLoss,
    /// A line whose callers' voices are unlike the corpus's. It alone changes the timing.
    Pace,
}

/// One member of a [`Kind`]. All who share it get the same room, filters and levels, but noise of their own.
pub struct Condition {
    steps: Vec<Step>,
}

enum Step {
    Filter(Filter),
    Background { source: Background, snr_db: f32 },
    Denoiser(Denoiser),
    Compressor(Compressor),
    Clipper(Clipper),
    LpcCodec(LpcCodec),
    TransformCodec(TransformCodec),
    PacketLoss(PacketLoss),
    Roughness(f32),
    Pace(f32),
}

impl Condition {
    pub fn random<R: Rng>(kind: Kind, rng: &mut R) -> Self {
        let steps = match kind {
            Kind::Line => line(0.15, 10.0..30.0, rng),
            Kind::Room => vec![Step::Filter(room(rng, 0.15..0.7, -3.0..12.0))],
            Kind::Crowd => vec![background(Background::crowd, 9.0..25.0, rng)],
            Kind::Tones => vec![background(Background::tones, 10.0..30.0, rng)],
            Kind::Music => vec![background(Background::music, 9.0..25.0, rng)],
            Kind::Denoiser => {
                vec![background(Background::noise, 10.0..30.0, rng), Step::Denoiser(Denoiser::random(rng))]
            }
            Kind::Compressor => {
                vec![background(Background::noise, 25.0..50.0, rng), Step::Compressor(Compressor::random(rng))]
            }
            Kind::Distortion => {
                let mut steps = vec![Step::Filter(narrow_band(rng)), Step::Clipper(Clipper::random(rng))];
                // Clipping refills the band unless the filter comes after it.
                steps.rotate_left(rng.random_range(0..2));
                steps.push(background(Background::noise, 30.0..50.0, rng));
                steps
            }
            Kind::LpcCodec => vec![Step::LpcCodec(LpcCodec::random(rng))],
            Kind::TransformCodec => vec![Step::TransformCodec(TransformCodec::random(rng))],
            Kind::PacketLoss => vec![Step::PacketLoss(PacketLoss::random(rng))],
            Kind::Pace => {
                let pace = Step::Pace(rng.random_range(0.9..1.12));
                std::iter::once(pace).chain(line(0.75, 15.0..45.0, rng)).collect()
            }
        };
        Self { steps }
    }

    /// The `samples` as heard under this condition, at a standard level. Crowds are drawn from `voices`.
    pub fn apply(&self, samples: &[f32], voices: &[&[i16]], rng: &mut impl Rng) -> Vec<f32> {
        let start = at_speech_level(samples.to_vec());
        self.steps.iter().fold(start, |heard, step| at_speech_level(step.apply(heard, voices, rng)))
    }
}

fn background<R: Rng>(draw: fn(&mut R) -> Background, snr_db: Range<f32>, rng: &mut R) -> Step {
    Step::Background { source: draw(rng), snr_db: rng.random_range(snr_db) }
}

fn line(chance_of_room: f64, snr_db: Range<f32>, rng: &mut impl Rng) -> Vec<Step> {
    let mut steps = Vec::new();
    if rng.random_bool(chance_of_room) {
        steps.push(Step::Filter(room(rng, 0.07..0.5, 0.0..15.0)));
    }
    steps.extend([Step::Filter(handset(rng)), background(Background::noise, snr_db, rng)]);
    if rng.random_bool(0.5) {
        steps.push(Step::Roughness(rng.random_range(0.0..0.3)));
    }
    steps
}

impl Step {
    fn apply(&self, samples: Vec<f32>, voices: &[&[i16]], rng: &mut impl Rng) -> Vec<f32> {
        match self {
            Self::Filter(filter) => filter.apply(&samples),
            Self::Background { source, snr_db } => {
                let sound = source.render(samples.len(), voices, rng);
                mixed(samples, &sound, *snr_db)
            }
            Self::Denoiser(denoiser) => denoiser.apply(&samples),
            Self::Compressor(compressor) => compressor.apply(samples),
            Self::Clipper(clipper) => clipper.apply(samples),
            Self::LpcCodec(codec) => codec.apply(&samples),
            Self::TransformCodec(codec) => codec.apply(&samples),
            Self::PacketLoss(loss) => loss.apply(samples, rng),
            Self::Roughness(roughness) => roughened(samples, *roughness, rng),
            Self::Pace(pace) => paced(&samples, *pace),
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand::rngs::ChaCha8Rng;
    use strum::IntoEnumIterator;

    use super::super::signal::{SPEECH_LEVEL, dot, root_mean_square};
    use super::*;

    #[test]
    fn every_kind_changes_the_sound_but_keeps_its_level_and_timing() {
        let rng = &mut ChaCha8Rng::seed_from_u64(0);
        let bursts = (0..24_001).map(|n| rng.random_range(-1.0..1.0) * (n as f32 / 500.0).sin().max(0.0));
        let sound = at_speech_level(bursts.collect());
        let voice: Vec<i16> = (0..5000).map(|_| rng.random()).collect();
        for kind in Kind::iter().flat_map(|kind| [kind; 8]) {
            let condition = Condition::random(kind, rng);
            let heard = condition.apply(&sound, &[&voice], rng);
            assert!((root_mean_square(&heard) / SPEECH_LEVEL - 1.0).abs() < 0.01, "{kind:?}");
            if kind != Kind::Pace {
                assert_eq!(heard.len(), sound.len(), "{kind:?}");
                let correlation = dot(&heard, &sound) / dot(&sound, &sound);
                assert!((0.2..0.9999).contains(&correlation), "{kind:?}: {correlation}");
            }
            for silence in [&[][..], &[0.0; 500]] {
                assert!(condition.apply(silence, &[], rng).iter().all(|sample| sample.is_finite()), "{kind:?}");
            }
        }
    }
}
