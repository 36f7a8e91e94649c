//! Tells from the levels of blocks whether a call's first speech is the caller's.

use super::block::SpeechBlock;

/// One speaker's block rises this far over all their earlier ones in 0.3% of calls.
const LOUDER_VOICE_DB: f32 = 12.0;
/// One block may be a soft first word.
const FEWEST_EARLIER_BLOCKS: usize = 2;
/// Callers are mostly about 10 dB over this level, and an echo or a television about 10 dB under it.
const FAINT_DBFS: f32 = -36.0;

/// Whether `block` is so much louder than the `earlier` ones that they were someone else's.
pub fn begins_louder_voice(earlier: &[SpeechBlock], block: &SpeechBlock) -> bool {
    let power: f32 = earlier.iter().map(|block| 10f32.powf(block.level_db() / 10.0)).sum();
    earlier.len() >= FEWEST_EARLIER_BLOCKS
        && block.level_db() > 10.0 * (power / earlier.len() as f32).log10() + LOUDER_VOICE_DB
}

/// Whether most of this speech is so quiet that it may be someone else's. The rest may be the caller's first word.
pub fn is_faint(speech: &[SpeechBlock]) -> bool {
    2 * speech.iter().filter(|block| block.level_db() < FAINT_DBFS).count() > speech.len()
}
