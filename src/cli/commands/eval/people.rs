//! Reads a pilot's customers or agents from an archive.

use std::path::Path;

use anyhow::Context;
use rayon::prelude::*;

use crate::cli::archive::{Archive, Call};
use crate::evaluation::{Audio, PastCall, Person};

/// Each bad line, and each file that cannot be read, goes to `left_out`.
pub fn read(source: &Path, usual_channel: Option<u32>, left_out: &mut Vec<String>) -> anyhow::Result<Vec<Person>> {
    let Archive { entries, bad_lines } = Archive::read(source).with_context(|| source.display().to_string())?;
    left_out
        .extend(bad_lines.iter().map(|(number, problem)| format!("{}, line {number}: {problem:#}", source.display())));
    let past_call = |Call { file: path, channel, voice_at }| {
        let audio = Audio::File { path, channel: channel.or(usual_channel) };
        // A file that is damaged part of the way through must not stop a long run.
        audio.samples(usize::MAX).map(|_| PastCall { audio, voice_at })
    };
    let mut people = Vec::new();
    for entry in entries {
        let read: Vec<_> = entry.calls().with_context(|| entry.name())?.into_par_iter().map(past_call).collect();
        let calls = read.into_iter().filter_map(|call| call.map_err(|problem| left_out.push(problem.to_string())).ok());
        people.push(Person { name: entry.name(), calls: calls.collect() });
    }
    Ok(people)
}
