//! Converts format 1 into the live types.

use std::sync::Arc;

use super::format_1 as old;
use crate::bundle::contents::{Bundle, ComparisonSystem, Provenance};
use crate::bundle::voiceprint::Voiceprint;
use crate::decision::{
    Combination, Decider, Discriminant, Kernel, Novelty, RisingDiscriminant, ScoreNormalisation, Scorer, ScriptGuard,
    Tail, Thresholds, Tier,
};
use crate::engine::gmm::{
    Adaptation, Gmm, GmmEngine, GmmModel, MixtureParameters, ModelParameters, Modelling, Nap, SeparateModel,
    ViewEngine, ViewModel,
};
use crate::engine::network::{Embedding, NetworkEngine, Whitening};
use crate::engine::{Engine, SpeakerModel};
use crate::features::{Compression, FrontEndSettings, View};

/// It gives nothing where a part is not valid.
pub fn convert(old: old::Bundle) -> Option<Bundle> {
    let views = old.gmm.views.into_iter().map(view_engine).collect::<Option<_>>()?;
    let gmm = GmmEngine { front_end: front_end(old.gmm.front_end), views };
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
        decider: decider(old.decider),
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
    let convert =
        |old::Nap { occupancy, directions, occupancy_directions }| Nap { occupancy, directions, occupancy_directions };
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
        whitening: Whitening { centre: old.centre, matrix: old.whitening },
        concentration: old.concentration,
        gmm_only_scale: old.gmm_only_scale,
    })
}

fn voiceprint(engine: &Engine, old: old::Voiceprint) -> Option<Voiceprint> {
    let gmm = GmmModel(old.views.into_iter().map(view_model).collect::<Option<_>>()?);
    let model = SpeakerModel { gmm, embedding: Embedding(old.embedding) };
    let novelty = Novelty { cues: old.novelty_cues, repetition: old.repetition };
    engine.can_score(&model).then(|| Voiceprint::of_model(model, novelty))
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

fn decider(old: old::Decider) -> Decider {
    Decider {
        tiers: old.tiers.into_iter().map(tier).collect(),
        unrelated: tier(old.unrelated),
        most_unrelated_bias: old.most_unrelated_bias,
        script_guard: ScriptGuard { doubtful_repetition: old.doubtful_repetition, whole: old.script_surcharge },
    }
}

fn tier(old: old::Tier) -> Tier {
    let old::Tier { usual_spread, usual_novelty, novelty_bias, weights, centres, deviations, slopes, .. } = old;
    let normalisation = ScoreNormalisation { usual_spread, usual_novelty, novelty_bias };
    let (own_lines, shared_line) = (Tail(old.own_lines), old.shared_line.map(Tail));
    Tier {
        scorer: Scorer { normalisation, wgc: rising(old.wgc), wac: rising(old.wac), weights },
        thresholds: Thresholds { centres, deviations, slopes, own_lines, shared_line },
    }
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
