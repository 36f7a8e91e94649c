//! Prints a call's events.

use serde_json::{Value, json};

use super::advice::advice;
use super::printer::Output;
use super::words::{plain_name, timestamp, whole_seconds};
use crate::server::api;
use crate::server::api::verify_response::Event;

/// The gauge shows log-likelihood ratios out to this far on each side, one to a cell.
const GAUGE_REACH: i32 = 12;

/// Rounds a score, so that JSON does not show the false digits that widening it to 64 bits adds.
fn rounded(score: f32) -> f64 {
    (f64::from(score) * 1e5).round() / 1e5
}

fn gauge(ratio: f32) -> String {
    let reach = (ratio.round() as i32).clamp(-GAUGE_REACH, GAUGE_REACH);
    let cell = |place: i32| match place {
        0 => '|',
        _ if (reach.min(0)..=reach.max(0)).contains(&place) => '█',
        _ => '·',
    };
    (-GAUGE_REACH..=GAUGE_REACH).map(cell).collect()
}

impl Output {
    pub fn event(self, event: &Event) -> anyhow::Result<()> {
        match event {
            Event::Started(started) => self.started(started),
            Event::Score(score) => self.score(score),
            Event::Decision(decision) => self.decision(decision),
            Event::Alert(alert) => self.alert(alert),
        }
    }

    fn started(self, started: &api::Started) -> anyhow::Result<()> {
        let (api::Started { call_id, bundle_version, .. }, policy) =
            (started, started.policy.clone().unwrap_or_default());
        let object = json!({
            "event": "started",
            "call_id": call_id,
            "bundle_version": bundle_version,
            "false_accept_rate": policy.false_accept_rate,
            "min_speech_seconds": policy.min_speech_seconds,
            "max_speech_seconds": policy.max_speech_seconds,
            "policy_name": policy.name,
            "shadow": started.shadow,
            "check_id": started.check_id,
        });
        let percent = rounded(100.0 * policy.false_accept_rate as f32);
        self.print(object, format_args!("call {call_id}, bundle {bundle_version}, false-accept rate {percent}%"))
    }

    fn score(self, score: &api::Score) -> anyhow::Result<()> {
        let api::Score { wgc, wac, log_likelihood_ratio: ratio, speech_seconds, audio_seconds, .. } = *score;
        let mut object = json!({
            "event": "score",
            "speaker_id": score.speaker_id,
            "score": rounded(ratio),
            "threshold": rounded(score.threshold),
            "wgc": rounded(wgc),
            "wac": rounded(wac),
            "speech_seconds": speech_seconds,
            "audio_seconds": audio_seconds,
        });
        if let Some(api::LogLikelihoods { speaker, world, cohort }) = &score.log_likelihoods {
            object["log_likelihoods"] = json!({"speaker": speaker, "world": world, "cohort": cohort});
        }
        let gauge = gauge(ratio);
        self.print(
            object,
            format_args!("{speech_seconds:5.1} s  WGC {wgc:+.2}  WAC {wac:+.2}  score {ratio:+6.2}  {gauge}"),
        )
    }

    pub fn alert(self, alert: &api::Alert) -> anyhow::Result<()> {
        let (object, text) = describe_alert(alert);
        self.print(object, text)
    }

    pub fn decision(self, decision: &api::Decision) -> anyhow::Result<()> {
        let (object, mut text) = describe_decision(decision);
        text.extend(advice(decision.reason()).map(|advice| format!("\n{advice}")));
        self.print_lines(object, &text)
    }
}

pub fn describe_alert(alert: &api::Alert) -> (Value, String) {
    let kind = plain_name(alert.kind());
    let object = json!({
        "event": "alert",
        "kind": kind,
        "detail": alert.detail,
        "audio_seconds": alert.audio_seconds,
        "speaker_id": alert.speaker_id,
        "call_id": alert.call_id,
        "fraudster_id": Some(&alert.fraudster_id).filter(|id| !id.is_empty()),
        "alert_id": alert.alert_id,
        "alert_time": timestamp(alert.alert_time),
    });
    (object, format!("ALERT ({}): {}", kind.replace('_', " "), alert.detail))
}

pub fn describe_decision(decision: &api::Decision) -> (Value, String) {
    let mark = (decision.mark() != api::Mark::Unspecified).then(|| plain_name(decision.mark()));
    let api::Decision { log_likelihood_ratio: ratio, threshold, speech_seconds, .. } = *decision;
    let (outcome, reason) = (plain_name(decision.outcome()), plain_name(decision.reason()));
    let fraudster = Some(&decision.fraudster_id).filter(|id| !id.is_empty());
    let doubt = (decision.audio_doubt() != api::AudioDoubt::Unspecified).then(|| plain_name(decision.audio_doubt()));
    let policy = decision.policy.as_ref().map(|policy| {
        json!({
            "name": policy.name,
            "false_accept_rate": policy.false_accept_rate,
            "min_speech_seconds": policy.min_speech_seconds,
            "max_speech_seconds": policy.max_speech_seconds,
        })
    });
    let object = json!({
        "event": "decision",
        "outcome": outcome,
        "reason": reason,
        "score": rounded(ratio),
        "threshold": rounded(threshold),
        "wgc": rounded(decision.wgc),
        "wac": rounded(decision.wac),
        "speech_seconds": speech_seconds,
        "audio_seconds": decision.audio_seconds,
        "speaker_id": decision.speaker_id,
        "call_id": decision.call_id,
        "decision_id": decision.decision_id,
        "bundle_version": decision.bundle_version,
        "pool_version": decision.pool_version,
        "decide_time": timestamp(decision.decide_time),
        "mark": mark,
        "fraudster_id": fraudster,
        "claimed_speaker_ids": decision.claimed_speaker_ids,
        "check_id": decision.check_id,
        "policy": policy,
        "actor": decision.actor,
        "transport": decision.transport,
        "audio_doubt": doubt,
        "attempts_left": decision.attempts_left,
        "unlock_time": timestamp(decision.unlock_time),
    });
    let mut text = format!("{} ({})", outcome.to_uppercase(), reason.replace('_', " "));
    if speech_seconds > 0.0 {
        text +=
            &format!(": score {ratio:+.2} against a threshold of {threshold:+.2}, on {speech_seconds:.1} s of speech");
    }
    text.extend(fraudster.map(|fraudster| format!(", as {fraudster}")));
    text.extend((decision.claimed_speaker_ids.len() > 1).then(|| format!(", for {}", decision.speaker_id)));
    text.extend(doubt.filter(|doubt| *doubt != reason).map(|doubt| format!(", audio: {}", doubt.replace('_', " "))));
    match (decision.unlock_time, decision.attempts_left) {
        (Some(until), _) => text += &format!(", locked until {}", whole_seconds(Some(until))),
        (None, Some(left @ 1..)) if decision.outcome() != api::Outcome::Accept => {
            text += &format!(", attempts left: {left}")
        }
        _ => {}
    }
    text.extend(mark.map(|mark| format!(", marked {mark}")));
    (object, text)
}
