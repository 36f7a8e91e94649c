//! Prints the results of commands.

use std::fmt::Display;
use std::io::Write;

use serde::Serialize;
use serde_json::json;

use super::own_rate;
use crate::bundle::BundleFile;
use crate::server::api::OwnFalseAccepts;
use crate::text::escaped;

/// Standard output, as text for people or one JSON object a line.
#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    /// Prints one line. Names in it may come from anyone, so whatever a terminal would hide or obey is escaped.
    pub fn print(self, object: impl Serialize, text: impl Display) -> anyhow::Result<()> {
        let line = if self.json { serde_json::to_string(&object)? } else { text.to_string() };
        Ok(writeln!(std::io::stdout(), "{}", escaped(&line))?)
    }

    /// As [`Self::print`], for text whose line breaks are the program's own.
    pub fn print_lines(self, object: impl Serialize, text: &str) -> anyhow::Result<()> {
        if self.json { self.print(object, "") } else { text.split('\n').try_for_each(|line| self.print((), line)) }
    }

    /// Reports that `event` happened to the thing with this `id`, which the JSON gives under the name `field`.
    pub fn done(self, event: &str, field: &str, id: &str) -> anyhow::Result<()> {
        self.print(json!({"event": event, field: id}), format_args!("{id}: {}", event.replace('_', " ")))
    }

    pub fn bundle(self, bundle: &BundleFile, own: Option<&OwnFalseAccepts>) -> anyhow::Result<()> {
        let (version, bytes, made) = (bundle.version(), bundle.bytes().len(), &bundle.provenance);
        let adapted =
            (made.adaptation_speakers > 0).then(|| format!(", adapted to {} speakers", made.adaptation_speakers));
        let adapted = adapted.unwrap_or_default() + if made.has_network { ", with a network" } else { "" };
        let text = format!(
            "bundle {version}: {:.1} MB, {} recipe, seed {}, {} speakers, {:.1} h of audio, EER {:.1}% on simulated calls{adapted}\n{}",
            bytes as f64 / 1e6,
            escaped(&made.recipe),
            made.seed,
            made.speakers,
            made.audio_hours,
            100.0 * made.equal_error_rate,
            escaped(&made.credit),
        );
        let mut text = text.trim_end().to_owned();
        text.extend(own.map(|own| format!("\n{}\n{}", own_rate::summary(own), own_rate::basis(own))));
        let own = own.map(own_rate::object);
        self.print_lines(
            json!({"version": version.0, "bytes": bytes, "provenance": made, "own_false_accepts": own}),
            &text,
        )
    }
}
