//! Converts format 1 into the live types.

use std::sync::Arc;

use super::format_1 as old;
use crate::bundle::contents::{Bundle, ComparisonSystem, Provenance};
use crate::bundle::voiceprint::Voiceprint;
use crate::decision::{
    Combination, Cue, Decider, Discriminant, DuplicateRule, Kernel, Novelty, NoveltyLimit, Ramp, Rejection,
    RisingDiscriminant, ScoreNormalisation, Scorer, Tail, Thresholds,
};
use crate::engine::gmm::{
    Adaptation, ConditionVector, Gmm, GmmEngine, GmmModel, MixtureParameters, ModelParameters, Modelling, Nap,
    SeparateModel, ViewEngine, ViewModel,
};
use crate::engine::network::{NetworkEngine, Projection};
use crate::engine::{Engine, SpeakerModel};
use crate::features::{Compression, FrontEndSettings, View};

/// It gives nothing where a part is not valid.
pub fn convert(old: old::Bundle) -> Option<Bundle> {
    let views = old.gmm.views.into_iter().map(view_engine).collect::<Option<_>>()?;
    let gmm = GmmEngine { front_end: front_end(old.gmm.front_end), views, conditions: None };
    let network = match old.network {
        Some(network) => Some(network_engine(network)?),
        None => None,
    };
    let engine = Engine { gmm, network };
    let pool = old.pool.into_iter().map(|member| voiceprint(&engine, member).map(Arc::new)).collect::<Option<_>>()?;
    Some(Bundle {
        provenance: provenance(old.provenance),
        engine,
        pool,
        decider: decider(old.decider)?,
        comparison_systems: old.comparison_systems.into_iter().map(comparison_system).collect(),
    })
}

fn provenance(old: old::Provenance) -> Provenance {
    Provenance {
        recipe: old.recipe,
        seed: old.seed,
        speakers: old.speakers,
        audio_hours: old.audio_hours,
        credit: old.credit,
        equal_error_rate: old.equal_error_rate,
        adaptation_speakers: old.adaptation_speakers,
        has_network: old.has_network,
    }
}

fn front_end(old: old::FrontEnd) -> FrontEndSettings {
    let view = |old::View { bands, knee_hertz, first_cepstrum, coefficients }| View {
        bands,
        knee_hertz,
        first_cepstrum,
        coefficients,
    };
    FrontEndSettings {
        bands: old.bands,
        low_hertz: old.low_hertz,
        high_hertz: old.high_hertz,
        compression: match old.compression {
            old::Compression::Log => Compression::Log,
            old::Compression::Root => Compression::Root,
        },
        normalise_variance: old.normalise_variance,
        views: old.views.into_iter().map(view).collect(),
        keeps_audio: old.keeps_audio,
    }
}

fn gmm(old: old::Gmm) -> Option<Gmm> {
    Gmm::new(old.weights, old.means, old.variances).ok()
}

fn view_engine(old: old::ViewEngine) -> Option<ViewEngine> {
    let convert = |old::Nap { occupancy, directions, occupancy_directions }| Nap {
        occupancy,
        directions,
        occupancy_directions,
        flattening: 0.0,
    };
    let modelling = match old.modelling {
        old::Modelling::Adapted { relevance, nap } => {
            Modelling::Adapted(Adaptation { relevance, nap: nap.map(convert) })
        }
        old::Modelling::Separate { mixtures } => Modelling::Separate { mixtures },
    };
    Some(ViewEngine { ubm: gmm(old.ubm)?, modelling })
}

fn network_engine(old: old::NetworkEngine) -> Option<NetworkEngine> {
    Some(NetworkEngine {
        network: old.onnx.try_into().ok()?,
        projection: Projection { centre: old.centre, matrix: old.whitening },
        concentration: old.concentration,
        gmm_only_scale: old.gmm_only_scale,
    })
}

fn voiceprint(engine: &Engine, old: old::Voiceprint) -> Option<Voiceprint> {
    let gmm = GmmModel(old.views.into_iter().map(view_model).collect::<Option<_>>()?);
    let embedding = engine.network.as_ref().map(|network| network.embedding(&old.embedding)).unwrap_or_default();
    let model = SpeakerModel { gmm, embedding, condition: ConditionVector::default() };
    let novelty = Novelty { cues: padded(old.novelty_cues), repetition: old.repetition, condition_distance: 0.0 };
    engine.can_score(&model).then(|| Voiceprint::of_model(model, novelty))
}

/// Format 1 had one novelty cue fewer.
fn padded([a, b, c]: [f32; 3]) -> [f32; 4] {
    [a, b, c, 0.0]
}

fn view_model(old: old::ViewModel) -> Option<ViewModel> {
    let mixture =
        |old::Mixture { step, half_square, share, pull }| MixtureParameters { step, half_square, share, pull };
    Some(match old {
        old::ViewModel::Adapted { offsets, mixtures } => {
            let mixtures = mixtures.into_iter().map(mixture).collect();
            ViewModel::Adapted(ModelParameters { offsets, mixtures }.try_into().ok()?)
        }
        old::ViewModel::Separate(old) => {
            let (sample, sample_on_ubm) = (old.sample, old.sample_on_ubm);
            ViewModel::Separate(Box::new(SeparateModel { gmm: gmm(old.gmm)?, sample, sample_on_ubm }))
        }
    })
}

/// Format 1 had five systems. The first was for a deployment with no own speakers, and so assumed the least. It is
/// kept, at a level that holds the rate for the impostors of all five, and with none of the leeway that it had.
fn decider(old: old::Decider) -> Option<Decider> {
    let all = old.tiers.iter().chain([&old.unrelated]);
    let tails = all.flat_map(|tier| tier.shared_line.iter().chain([&tier.own_lines]));
    let tails = tails.map(|tail| ("format 1".into(), Tail(tail.clone()))).collect();
    let tier = old.tiers.into_iter().next()?;

    let cues = [
        Cue::EnrolmentMisfit,
        Cue::UnusualSounds,
        Cue::UnusualOffsets,
        Cue::TNormMean,
        Cue::TNormSpread,
        Cue::ZNormMean,
        Cue::ZNormSpread,
        Cue::OwnSpeakerBias,
        Cue::CallFit,
        Cue::LogFrames,
    ];
    let ramp = |(place, cue)| {
        let (&centre, &deviation, &slope) =
            (tier.centres.get(place)?, tier.deviations.get(place)?, tier.slopes.get(place)?);
        Some(Ramp { cue, centre, slope: slope / deviation, least: -1.5 * slope.abs(), most: f32::MAX })
    };
    let mut ramps: Vec<Ramp> = cues.into_iter().enumerate().map(ramp).collect::<Option<_>>()?;
    // The numbers from here on were constants of the release that wrote format 1.
    let ([begins, full], whole) = (old.doubtful_repetition, old.script_surcharge);
    ramps.extend([
        Ramp { cue: Cue::Frames, centre: 800.0, slope: -1.5 / 800.0, least: 0.0, most: f32::MAX },
        Ramp { cue: Cue::Repetition, centre: begins, slope: whole / (full - begins), least: 0.0, most: 1.5 * whole },
    ]);
    let old::Tier { usual_spread, usual_novelty, novelty_bias, weights, .. } = tier;
    let normalisation =
        ScoreNormalisation { usual_spread, usual_novelty: padded(usual_novelty), novelty_bias: padded(novelty_bias) };
    Some(Decider {
        duplicates: DuplicateRule { margin: 0.13, copy_share: 0.3 },
        scorer: Scorer { normalisation, wgc: rising(tier.wgc), wac: rising(tier.wac), weights },
        thresholds: Thresholds { ramps, tails },
        rejection: Rejection { early: -5.0, last: -1.0 },
        most_line_distance: f32::MAX,
        most_condition_distance: f32::MAX,
        novelty_limit: NoveltyLimit::NONE,
        fusion: None,
    })
}

fn rising(old: old::RisingDiscriminant) -> RisingDiscriminant {
    let combination = match old.combination {
        old::Combination::Geometric => Combination::Geometric,
        old::Combination::Arithmetic => Combination::Arithmetic,
    };
    RisingDiscriminant { combination, discriminant: discriminant(old.discriminant) }
}

fn discriminant(old: old::Discriminant) -> Discriminant {
    let kernel = match old.kernel {
        old::Kernel::Dot => Kernel::Dot,
        old::Kernel::Rbf { width } => Kernel::Rbf { width },
    };
    Discriminant { kernel, support: old.support, weights: old.weights, bias: old.bias }
}

fn comparison_system(old: old::ComparisonSystem) -> ComparisonSystem {
    let old::ComparisonSystem { name, centre, scale, calibration, thresholds, .. } = old;
    ComparisonSystem { name, centre, scale, discriminant: old.discriminant.map(discriminant), calibration, thresholds }
}
