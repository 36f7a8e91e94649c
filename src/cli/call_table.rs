//! Reads a table of recorded calls, as a CRM or a spreadsheet exports it, and writes cells that stay text in one.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use prost_types::Timestamp;

use crate::ids::SpeakerId;

const DELIMITERS: [u8; 3] = *b",;\t";
const COLUMNS: [&str; 5] = ["speakerid", "file", "channel", "consenttime", "voiceat"];

pub struct CallRow {
    pub speaker: SpeakerId,
    pub file: PathBuf,
    pub channel: Option<u32>,
    pub consent_time: Option<Timestamp>,
    /// A time at which the speaker is talking.
    pub voice_at: Option<Duration>,
}

/// A row, or what is wrong with it.
pub struct Line {
    pub number: u64,
    pub row: anyhow::Result<CallRow>,
}

/// Where each of [`COLUMNS`] is, if `record` is a header.
fn columns(record: &csv::StringRecord) -> Option<[Vec<usize>; COLUMNS.len()]> {
    let names: Vec<String> =
        record.iter().map(|cell| cell.to_lowercase().replace([' ', '_', '-', '\u{a0}'], "")).collect();
    let places = COLUMNS.map(|column| (0..names.len()).filter(|&place| names[place] == column).collect::<Vec<_>>());
    (!places[0].is_empty() && !places[1].is_empty()).then_some(places)
}

pub fn read(path: &Path) -> anyhow::Result<Vec<Line>> {
    let bytes = std::fs::read(path)?;
    let text = encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n").replace('\r', "\n");
    for delimiter in DELIMITERS {
        let mut builder = csv::ReaderBuilder::new();
        let mut reader = builder
            .delimiter(delimiter)
            .has_headers(false)
            .flexible(true)
            .trim(csv::Trim::All)
            .from_reader(text.as_bytes());
        let mut records = reader.records().flatten();
        let Some((width, places)) = records.find_map(|record| Some((record.len(), columns(&record)?))) else {
            continue;
        };
        ensure!(places.iter().all(|found| found.len() <= 1), "the header names a column twice");
        let line = |record: csv::StringRecord| {
            let cells =
                places.each_ref().map(|found| found.first().and_then(|&place| record.get(place)).unwrap_or_default());
            let row = match record.iter().skip(width).all(str::is_empty) {
                true => row(cells, path.parent().unwrap_or(path)),
                false => {
                    Err(anyhow!("it has more cells than the header: put a cell that holds the delimiter in quotes"))
                }
            };
            // The reader's position is that of any blank lines before the record.
            let position = record.position().expect("it was read");
            let blank = text[position.byte() as usize..].bytes().take_while(|&byte| byte == b'\n').count();
            Line { number: position.line() + blank as u64, row }
        };
        let is_row =
            |record: &csv::StringRecord| record.iter().any(|cell| !cell.is_empty()) && columns(record).is_none();
        return Ok(records.filter(is_row).map(line).collect());
    }
    bail!("no row names the columns speaker_id and file, parted by commas, semicolons or tabs")
}

fn row([id, file, channel, consent, voice_at]: [&str; COLUMNS.len()], folder: &Path) -> anyhow::Result<CallRow> {
    ensure!(![id, file].concat().contains(char::REPLACEMENT_CHARACTER), "it is not UTF-8: save the table as CSV UTF-8");
    let is_rounded = id.contains("E+") && id.replace(',', ".").parse::<f64>().is_ok();
    ensure!(!is_rounded, "a spreadsheet has rounded the id to {id}: export that column as text");
    ensure!(!file.is_empty(), "it names no file");
    let whole = channel.trim_end_matches('0').strip_suffix(['.', ',']).unwrap_or(channel);
    let channel = (!channel.is_empty())
        .then(|| whole.parse().ok().with_context(|| format!("the channel {channel} is not a number from 0")));
    let as_written = folder.join(file);
    Ok(CallRow {
        speaker: cell_text(id).parse()?,
        file: if as_written.exists() { as_written } else { folder.join(file.replace('\\', "/")) },
        channel: channel.transpose()?,
        consent_time: (!consent.is_empty()).then(|| time(consent)).transpose()?,
        voice_at: (!voice_at.is_empty()).then(|| seconds(voice_at)).transpose()?,
    })
}

fn seconds(text: &str) -> anyhow::Result<Duration> {
    let time = text.replace(',', ".").parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.with_context(|| format!("the voice_at {text} is not a number of seconds"))
}

/// Reads a date with its year first or last, and any time of day after it. With no zone, it is in UTC.
fn time(text: &str) -> anyhow::Result<Timestamp> {
    let unreadable =
        || format!("the consent_time {text} is not a date: write it as 2030-12-31, or 2030-12-31T09:30:00Z");
    let (date, clock) = text.split_once([' ', 'T']).unwrap_or((text, "0:00"));
    let parts: Option<Vec<u32>> = date.split(['-', '/', '.']).map(|part| part.parse().ok()).collect();
    let (year, month, day) = match parts.unwrap_or_default()[..] {
        [year @ 1000..=9999, month, day] => (year, month, day),
        [day, month, year @ 1000..=9999] if day > 12 || day == month => (year, month, day),
        [month, day @ 13..=31, year @ 1000..=9999] => (year, month, day),
        [_, _, 1000..=9999] => {
            bail!("the consent_time {text} may have its day or its month first: write it as 2030-12-31")
        }
        _ => bail!(unreadable()),
    };
    let (clock, zone) = clock.split_at(clock.find(['Z', '+', '-']).unwrap_or(clock.len()));
    let (hour, rest) = clock.trim().split_once(':').with_context(unreadable)?;
    let (seconds, zone) = (if rest.contains(':') { "" } else { ":00" }, if zone.is_empty() { "Z" } else { zone });
    format!("{year}-{month:02}-{day:02}T{hour:0>2}:{rest}{seconds}{zone}").parse().ok().with_context(unreadable)
}

/// Whether a spreadsheet would run `text` as a formula, or might read it as a number or a date.
fn needs_guard(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_digit() || "=+-@.\t\r".contains(first))
}

/// A leading apostrophe keeps a cell as text in a spreadsheet.
pub fn text_cell(text: &str) -> String {
    if needs_guard(text) { format!("'{text}") } else { text.into() }
}

/// Undoes the two ways in which exports keep an id as text: `'007` and `="007"`.
fn cell_text(cell: &str) -> &str {
    let formula = cell.strip_prefix("=\"").and_then(|rest| rest.strip_suffix('"'));
    formula.or(cell.strip_prefix('\'').filter(|rest| needs_guard(rest))).unwrap_or(cell)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_date_is_read_only_where_it_can_mean_one_day() {
        for text in
            ["2024-03-25", "2024/3/25", "25.03.2024", "3/25/2024", "25/03/2024 0:00", "2024-03-25 01:00:00+01:00"]
        {
            assert_eq!(time(text).unwrap().to_string(), "2024-03-25T00:00:00Z", "{text}");
        }
        assert!(time("03/04/2024").unwrap_err().to_string().contains("day or its month first"));
        for text in ["45376", "25/03/24", "2024-13-01", "3/25/2024 1:00 PM", "yes"] {
            assert!(time(text).unwrap_err().to_string().contains("is not a date"), "{text}");
        }
    }

    #[test]
    fn an_id_comes_back_from_its_cell_as_it_was() {
        for id in ["007", "=1+1", "@ada", "-5", "ada", "'tis"] {
            assert!(!needs_guard(&text_cell(id)) && cell_text(&text_cell(id)) == id, "{id}");
        }
    }
}
