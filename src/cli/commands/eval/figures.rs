//! An evaluation's figures, as lines for the terminal.

use crate::evaluation::{CallSummary, Estimate, Summary, SystemSummary};

pub fn figures(summary: &Summary, with_systems: bool) -> String {
    let percent = |Estimate { value, low, high }| match summary.has_enough_speakers {
        true => format!("{:.2}% ({:.2}-{:.2})", 100.0 * value, 100.0 * low, 100.0 * high),
        false => format!("{:.2}%", 100.0 * value),
    };
    let mut lines = if with_systems { system_table(&summary.systems, &percent) } else { Vec::new() };
    let failures = &summary.failures_to_enrol;
    lines.extend(failures.iter().map(|failure| format!("{} failed to enrol: {}", failure.name, failure.message)));
    lines.push(format!("{} enrolled, {} failed to enrol", summary.enrolled, failures.len()));
    lines.extend(call_lines(&summary.calls, &percent));
    lines.extend((!summary.has_enough_speakers).then(|| "there are too few speakers for intervals".into()));
    lines.join("\n")
}

fn system_table(systems: &[SystemSummary], percent: &impl Fn(Estimate) -> String) -> Vec<String> {
    let line = |cells: [&str; 6]| {
        format!("{:22}{:23}{:15}{:23}{:8}{}", cells[0], cells[1], cells[2], cells[3], cells[4], cells[5])
    };
    let mut table = Vec::new();
    for (place, row) in systems.iter().enumerate() {
        if place == 0 {
            table.push(line([
                "system",
                "EER (95% interval)",
                "DCF min/act",
                "equal costs min/act",
                "Cllr",
                "McNemar p",
            ]));
        }
        table.push(line([
            &row.system,
            &percent(row.eer),
            &format!("{:.3}/{:.3}", row.min_dcf.value, row.actual_dcf.value),
            &format!("{:.3}/{:.3}", row.min_dcf_equal_costs, row.actual_dcf_equal_costs),
            &format!("{:.3}", row.cllr),
            &if place == 0 { "-".into() } else { format!("{:.1e}", row.mcnemar_p) },
        ]));
    }
    table
}

fn call_lines(calls: &CallSummary, percent: &impl Fn(Estimate) -> String) -> Vec<String> {
    let class = |name: &str, count: usize, accepted: Option<Estimate>, rejected: Option<Estimate>| {
        Some(format!("{count} {name} calls: {} accepted, {} rejected", percent(accepted?), percent(rejected?)))
    };
    let by_speech: Vec<_> =
        calls.eer_by_speech.iter().map(|(seconds, eer)| format!("{:.2}% at {seconds} s", 100.0 * eer)).collect();
    let lines = [
        class("genuine", calls.genuine_calls, calls.genuine_accepted, calls.genuine_rejected),
        class("impostor", calls.impostor_calls, calls.impostors_accepted, calls.impostors_rejected),
        calls.median_speech_to_accept.map(|seconds| format!("median speech to accept: {seconds:.1} s")),
        (!by_speech.is_empty()).then(|| format!("EER by speech: {}", by_speech.join(", "))),
    ];
    lines.into_iter().flatten().collect()
}
