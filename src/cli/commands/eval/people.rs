//! Reads a pilot's customers or agents from an archive.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Context;
use rayon::prelude::*;
use sha2::{Digest, Sha256};

use crate::cli::archive::{Archive, Call};
use crate::evaluation::{Audio, PastCall, Person};

/// Each bad line, and each file that cannot be read or is a copy of an earlier one, goes to `left_out`.
pub fn read(source: &Path, usual_channel: Option<u32>, left_out: &mut Vec<String>) -> anyhow::Result<Vec<Person>> {
    let Archive { entries, bad_lines } = Archive::read(source).with_context(|| source.display().to_string())?;
    left_out
        .extend(bad_lines.iter().map(|(number, problem)| format!("{}, line {number}: {problem:#}", source.display())));
    let mut people = Vec::new();
    for entry in entries {
        let calls = entry.calls().with_context(|| entry.name())?;
        let past_call = |Call { file, channel, voice_at }: &Call| PastCall {
            audio: Audio::File { path: file.clone(), channel: channel.or(usual_channel) },
            voice_at: *voice_at,
        };
        // Each is read whole, since one that is damaged part of the way through must not stop a long run.
        let digest = |call| {
            past_call(call)
                .audio
                .samples(usize::MAX)
                .map(|samples| Sha256::digest(bytemuck::cast_slice::<_, u8>(&samples)))
        };
        let (mut usable, mut seen) = (Vec::new(), HashSet::new());
        for (call, digest) in calls.iter().zip(calls.par_iter().map(digest).collect::<Vec<_>>()) {
            match digest.map(|digest| seen.insert(digest)) {
                Ok(true) => usable.push(past_call(call)),
                Ok(false) => left_out.push(format!("{}: it is a copy of an earlier call", call.file.display())),
                Err(problem) => left_out.push(problem.to_string()),
            }
        }
        // Someone with no usable call fails to enrol for what is wrong with their first.
        usable.extend(calls.first().filter(|_| usable.is_empty()).map(past_call));
        people.push(Person { name: entry.name(), calls: usable });
    }
    Ok(people)
}
