//! Accumulates each model's log-likelihoods as speech arrives.

use ndarray::Array1;

use super::fusion::{Engine, SpeakerModel};
use super::gmm::{ConditionVector, InvalidGmm, LogLikelihoods};
use super::network::{Embedding, Segment, SegmentEmbedding, Segmenter};
use crate::features::{Cepstra, Normaliser, SpeechBlock, begins_louder_voice};

/// Early speech is normalised by statistics that are still poor. At these block counts it is all scored again.
const CHECKPOINTS: [usize; 2] = [4, 12];

/// Work that takes too long for the task that reads a call.
pub struct SlowWork(Segment);

/// It goes to [`Accumulator::add_result`].
pub struct SlowResult(SegmentEmbedding);

impl SlowWork {
    pub fn run(self, engine: &Engine) -> SlowResult {
        SlowResult(engine.network.as_ref().expect("only a network asks for slow work").embed(&self.0))
    }
}

/// What an engine has made of some speech, with a sum over its frames for each model.
#[derive(Clone)]
pub struct Totals {
    pub frames: usize,
    /// The log-likelihood under the UBM.
    pub ubm: f64,
    /// Each model's log-likelihood less the UBM's.
    pub ratios: Vec<f64>,
    /// The part of `ratios` that is scored frame by frame. The difference of two is the evidence of the speech between.
    pub frame_ratios: Vec<f64>,
    /// What the speech came through. It is empty once the accumulator has settled.
    pub condition: ConditionVector,
    /// It is empty until a network has heard some of the speech.
    pub embedding: Embedding,
    /// Of just the segment that the latest block completed. It is empty where the network heard none.
    pub latest_segment: Embedding,
}

impl Totals {
    /// The totals of just these models, in this order.
    pub fn select(&self, models: &[usize]) -> Self {
        let select = |sums: &[f64]| models.iter().map(|&model| sums[model]).collect();
        let (ratios, frame_ratios) = (select(&self.ratios), select(&self.frame_ratios));
        let (embedding, latest_segment) = (self.embedding.clone(), self.latest_segment.clone());
        Self { ratios, frame_ratios, condition: self.condition.clone(), embedding, latest_segment, ..*self }
    }

    /// A quick model of the `speech` that gave these totals. It is good only for how that speech scores on others.
    pub fn sketch(&self, engine: &Engine, speech: &[SpeechBlock]) -> Result<SpeakerModel, InvalidGmm> {
        Ok(SpeakerModel {
            gmm: engine.gmm.sketch(speech)?,
            embedding: self.embedding.clone(),
            condition: self.condition.clone(),
        })
    }
}

impl Engine {
    /// As [`Totals::sketch`]. It does any slow work here and now, unless there is a `known` model of the speech.
    pub fn sketch(&self, speech: &[SpeechBlock], known: Option<&SpeakerModel>) -> Result<SpeakerModel, InvalidGmm> {
        Ok(SpeakerModel {
            gmm: self.gmm.sketch(speech)?,
            embedding: known.map_or_else(|| self.embedding(speech), |model| model.embedding.clone()),
            condition: known.map(|model| model.condition.clone()).unwrap_or_default(),
        })
    }

    /// The totals for `speech`, normalised as one. It does any slow work here and now.
    pub fn score(&self, models: &[&SpeakerModel], speech: &[SpeechBlock]) -> Totals {
        let mut accumulator = Accumulator::new(self, models.len(), 0);
        accumulator.finish_with(self, models, speech, 0);
        accumulator.totals(self, models)
    }

    /// As [`Self::score`] with no slow work. Its result is taken from a `known` model of the same speech, or left out.
    pub fn score_quickly(
        &self,
        models: &[&SpeakerModel],
        speech: &[SpeechBlock],
        known: Option<&SpeakerModel>,
    ) -> Totals {
        let mut accumulator = Accumulator::new(self, models.len(), 0);
        accumulator.score(self, models, speech);
        accumulator.totals_with(self, models, known.map(|model| model.embedding.clone()).unwrap_or_default())
    }
}

pub struct Accumulator {
    views: Vec<(Cepstra, Normaliser)>,
    /// All the speech so far, until there is too much or the call is decided.
    kept: Option<Vec<SpeechBlock>>,
    most_kept: usize,
    is_settled: bool,
    has_restarted: bool,
    gmm: LogLikelihoods,
    segmenter: Segmenter,
    embedding_sum: Option<Array1<f32>>,
    latest_segment: Option<Array1<f32>>,
    /// Once it has settled, the network hears only a sample of the speech, unless this is set.
    pub is_attentive: bool,
}

impl Accumulator {
    /// Up to `most_kept` blocks are kept, so that they can be scored again.
    pub fn new(engine: &Engine, models: usize, most_kept: usize) -> Self {
        Self {
            views: engine.gmm.cepstra().into_iter().map(|cepstra| (cepstra, Normaliser::default())).collect(),
            kept: Some(Vec::new()),
            most_kept,
            is_settled: false,
            has_restarted: false,
            gmm: LogLikelihoods::new(&engine.gmm, models),
            segmenter: Segmenter::default(),
            embedding_sum: None,
            latest_segment: None,
            is_attentive: false,
        }
    }

    /// All the speech so far, or none once there is too much or it has settled.
    pub fn kept(&self) -> &[SpeechBlock] {
        self.kept.as_deref().unwrap_or_default()
    }

    /// The call is decided, so nothing is scored again, and what only a decision needs is no longer worked out.
    pub fn settle(&mut self) {
        (self.kept, self.is_settled) = (None, true);
    }

    pub fn totals(&self, engine: &Engine, models: &[&SpeakerModel]) -> Totals {
        let [embedding, latest_segment] = [&self.embedding_sum, &self.latest_segment].map(|sum| {
            engine.network.as_ref().zip(sum.as_ref()).map(|(network, sum)| network.embedding(sum)).unwrap_or_default()
        });
        Totals { latest_segment, ..self.totals_with(engine, models, embedding) }
    }

    fn totals_with(&self, engine: &Engine, models: &[&SpeakerModel], embedding: Embedding) -> Totals {
        let LogLikelihoods { frames, ubm, ref ratios, ref counts } = self.gmm;
        let fused = |(&ratio, model): (&f64, &&SpeakerModel)| match &engine.network {
            None => ratio,
            Some(network) if embedding.is_empty() => ratio * f64::from(network.gmm_only_scale),
            Some(_) => ratio + frames as f64 * f64::from(embedding.ratio(&model.embedding)),
        };
        let condition = if self.is_settled { ConditionVector::default() } else { engine.gmm.condition(counts) };
        let fused = ratios.iter().zip(models).map(fused).collect();
        Totals {
            frames,
            ubm,
            ratios: fused,
            frame_ratios: ratios.clone(),
            condition,
            embedding,
            latest_segment: Embedding::default(),
        }
    }

    /// The totals are up to date once the result of any work that it returns has been added.
    ///
    /// Where a much louder voice begins, what came before was an echo or a television, so the totals start again. That
    /// happens only once, since each start gives an impostor more looks.
    pub fn add(&mut self, engine: &Engine, models: &[&SpeakerModel], block: &SpeechBlock) -> Option<SlowWork> {
        if !self.has_restarted && begins_louder_voice(self.kept(), block) {
            self.has_restarted = true;
            self.restart(engine);
        }
        self.kept.take_if(|kept| kept.len() == self.most_kept);
        self.kept.iter_mut().for_each(|kept| kept.push(block.without_audio()));
        if CHECKPOINTS.contains(&self.kept().len()) {
            self.rescore(engine, models);
        } else {
            self.score(engine, models, std::slice::from_ref(block));
        }
        self.segment(engine, block)
    }

    /// Forgets all the speech so far.
    pub fn restart(&mut self, engine: &Engine) {
        *self = Self { has_restarted: self.has_restarted, ..Self::new(engine, self.gmm.ratios.len(), self.most_kept) };
    }

    /// Ends the speech, and scores what is kept again, normalised as one. It may return work, as [`Self::add`] does.
    pub fn finish(&mut self, engine: &Engine, models: &[&SpeakerModel]) -> Option<SlowWork> {
        self.rescore(engine, models);
        self.segmenter.finish().map(SlowWork)
    }

    /// As [`Self::finish`] for a recording of any length, of which the first `added` blocks have been added.
    pub fn finish_with(&mut self, engine: &Engine, models: &[&SpeakerModel], all: &[SpeechBlock], added: usize) {
        for block in &all[added..] {
            let work = self.segment(engine, block);
            self.run(engine, work);
        }
        self.kept = None;
        self.score_afresh(engine, models, all);
        let work = self.finish(engine, models);
        self.run(engine, work);
    }

    pub fn add_result(&mut self, SlowResult(SegmentEmbedding(part)): SlowResult) {
        self.latest_segment = Some(part.clone());
        self.embedding_sum = Some(self.embedding_sum.take().into_iter().fold(part, |part, sum| part + sum));
    }

    /// Does `work` here and now.
    pub fn run(&mut self, engine: &Engine, work: Option<SlowWork>) {
        if let Some(work) = work {
            self.add_result(work.run(engine));
        }
    }

    fn segment(&mut self, engine: &Engine, block: &SpeechBlock) -> Option<SlowWork> {
        engine.network.as_ref()?;
        self.latest_segment = None;
        let segment = match self.is_settled {
            true => self.segmenter.sample(block, self.is_attentive),
            false => self.segmenter.push(block),
        };
        segment.map(SlowWork)
    }

    fn rescore(&mut self, engine: &Engine, models: &[&SpeakerModel]) {
        if let Some(kept) = self.kept.take() {
            self.score_afresh(engine, models, &kept);
            self.kept = Some(kept);
        }
    }

    fn score_afresh(&mut self, engine: &Engine, models: &[&SpeakerModel], blocks: &[SpeechBlock]) {
        self.views.iter_mut().for_each(|(_, normaliser)| *normaliser = Normaliser::default());
        self.gmm = LogLikelihoods::new(&engine.gmm, models.len());
        self.score(engine, models, blocks);
    }

    fn score(&mut self, engine: &Engine, models: &[&SpeakerModel], blocks: &[SpeechBlock]) {
        let views = self.views.iter_mut().map(|(cepstra, normaliser)| normaliser.features(cepstra, blocks));
        let models: Vec<_> = models.iter().map(|model| &model.gmm).collect();
        engine.gmm.score(views, &models, &mut self.gmm);
    }
}
