//! Metrics and log lines. Neither holds audio, a key or a speaker id.

use std::fmt::Display;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use heck::ToSnakeCase;
use metrics::{Counter, Histogram, counter, describe_counter, describe_gauge, describe_histogram, gauge, histogram};
use metrics_exporter_prometheus::{Matcher, PrometheusBuilder, PrometheusHandle};
use strum::IntoEnumIterator;
use tonic::Status;

use super::api::AlertKind;
use crate::bundle::BundleVersion;
use crate::decision::{Reason, Scores};
use crate::store::{DecisionRecord, OwnRate};

const CALLS: &str = "voicegate_calls_total";
const CALLS_ACTIVE: &str = "voicegate_calls_active";
const CALLS_LIMIT: &str = "voicegate_calls_limit";
const CALL_ERRORS: &str = "voicegate_call_errors_total";
const REFUSALS: &str = "voicegate_refusals_total";
const AUDIO: &str = "voicegate_audio_seconds_total";
const SCORE_LAG: &str = "voicegate_score_lag_seconds";
const QUEUE_LAG: &str = "voicegate_queue_lag_seconds";
const DECISIONS: &str = "voicegate_decisions_total";
const DECISION_SPEECH: &str = "voicegate_decision_speech_seconds";
const DECISION_RATIO: &str = "voicegate_decision_log_likelihood_ratio";
const DECISION_WGC: &str = "voicegate_decision_wgc";
const DECISION_WAC: &str = "voicegate_decision_wac";
const ALERTS: &str = "voicegate_alerts_total";
const LOCKOUTS: &str = "voicegate_lockouts_total";
const ENROLMENTS: &str = "voicegate_enrolments_total";
const BUNDLE_LOADS: &str = "voicegate_bundle_loads_total";
const BUNDLE_ACTIVE: &str = "voicegate_bundle_active";
const OWN_RATE: &str = "voicegate_own_false_accept_rate";
const OWN_RATE_LOW: &str = "voicegate_own_false_accept_rate_low";
const OWN_RATE_HIGH: &str = "voicegate_own_false_accept_rate_high";
const OWN_RATE_RAISED: &str = "voicegate_own_false_accept_rate_raised";
const THRESHOLD_RISE: &str = "voicegate_threshold_rise_nats";
const CERTIFICATE_LOADS: &str = "voicegate_certificate_loads_total";
const REBUILDS: &str = "voicegate_voiceprints_rebuilt_total";
const EXPIRIES: &str = "voicegate_speakers_expired_total";
const RETENTION_HELD: &str = "voicegate_retention_held";
const JOBS: &str = "voicegate_jobs_total";
const DELIVERIES: &str = "voicegate_webhook_deliveries_total";
const WEBHOOK_LAG: &str = "voicegate_webhook_lag_seconds";
const STORE_UP: &str = "voicegate_store_up";
const STORE_TIME: &str = "voicegate_store_seconds";

const DELAYS: &[f64] = &[0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0];
const DISCRIMINANTS: &[f64] = &[-2.0, -1.5, -1.0, -0.5, 0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0];
const BUCKETS: [(&str, &[f64]); 4] = [
    (DECISION_SPEECH, &[2.0, 3.0, 4.0, 6.0, 8.0, 11.0, 15.0]),
    (DECISION_RATIO, &[-10.0, -7.5, -5.0, -3.0, -1.0, 1.0, 3.0, 5.0, 7.5, 10.0, 15.0]),
    (DECISION_WGC, DISCRIMINANTS),
    (DECISION_WAC, DISCRIMINANTS),
];

/// These counters are created at zero. An alert on a counter's rise would otherwise miss its first event.
const KNOWN_LABELS: [(&str, &str, &[&str]); 8] = [
    (CALL_ERRORS, "code", &["Internal", "DataLoss", "Unavailable"]),
    (REFUSALS, "cause", &["capacity", "idle", "length", "size", "access", "tls", "unknown_call", "shutting_down"]),
    (ALERTS, "kind", &["speaker_change", "call_failed", "no_audio", "watchlist", "watchlist_speaker"]),
    (ENROLMENTS, "result", &["stored", "refused"]),
    (BUNDLE_LOADS, "result", &["loaded", "refused"]),
    (CERTIFICATE_LOADS, "result", &["loaded", "refused"]),
    (JOBS, "result", &["succeeded", "failed"]),
    (DELIVERIES, "result", &["delivered", "failed"]),
];

const QUEUE_PROBE: Duration = Duration::from_millis(100);
const PROBES_PER_UPKEEP: usize = 50;

/// The process has one recorder, however many daemons it starts.
pub fn install(transports: impl Iterator<Item = &'static str>) -> PrometheusHandle {
    static HANDLE: LazyLock<PrometheusHandle> = LazyLock::new(|| {
        let builder = BUCKETS.iter().try_fold(PrometheusBuilder::new(), |builder, &(name, buckets)| {
            builder.set_buckets_for_metric(Matcher::Full(name.into()), buckets)
        });
        let recorder = builder.and_then(|builder| builder.set_buckets(DELAYS)).expect("none is empty").build_recorder();
        let handle = recorder.handle();
        if metrics::set_global_recorder(recorder).is_err() {
            tracing::warn!("this program has its own metrics recorder, so /metrics will be empty");
        }
        describe();
        for (name, label, values) in KNOWN_LABELS {
            values.iter().for_each(|&value| counter!(name, label => value).increment(0));
        }
        for reason in Reason::iter() {
            counter!(DECISIONS, "outcome" => reason.outcome().name(), "reason" => reason.name()).increment(0);
        }
        [AUDIO, LOCKOUTS, REBUILDS, EXPIRIES].into_iter().for_each(|name| counter!(name).increment(0));
        [CALLS_ACTIVE, WEBHOOK_LAG].into_iter().for_each(|name| gauge!(name).set(0));
        handle
    });
    let handle = HANDLE.clone();
    transports.for_each(|transport| counter!(CALLS, "transport" => transport).increment(0));
    handle
}

fn describe() {
    describe_counter!(CALLS, "Calls admitted, by transport.");
    describe_gauge!(CALLS_ACTIVE, "Calls in flight.");
    describe_gauge!(CALLS_LIMIT, "The most calls that may be in flight.");
    describe_counter!(CALL_ERRORS, "Calls that were refused or ended in an error, by gRPC code.");
    describe_counter!(REFUSALS, "Requests that a limit or a rule turned away, by cause.");
    describe_counter!(AUDIO, "Audio taken from calls.");
    describe_histogram!(SCORE_LAG, "From reading a live call's audio to having its score or stored decision.");
    describe_histogram!(QUEUE_LAG, "How long work that is ready waits for a core.");
    describe_counter!(DECISIONS, "Decisions, by outcome and reason.");
    describe_histogram!(DECISION_SPEECH, "Speech that a decision used, by outcome.");
    describe_histogram!(DECISION_RATIO, "The log-likelihood ratio at the decision, by outcome.");
    describe_histogram!(DECISION_WGC, "The WGC score at the decision, by outcome.");
    describe_histogram!(DECISION_WAC, "The WAC score at the decision, by outcome.");
    describe_counter!(ALERTS, "Alerts, by kind.");
    describe_counter!(LOCKOUTS, "Locks for too many attempts.");
    describe_counter!(ENROLMENTS, "Enrolments, by result.");
    describe_counter!(BUNDLE_LOADS, "Bundles read for use, by result.");
    describe_gauge!(BUNDLE_ACTIVE, "1 for the bundle that new calls use.");
    describe_gauge!(OWN_RATE, "The false-accept rate among enrolled speakers, at the active bundle's own thresholds.");
    describe_gauge!(OWN_RATE_LOW, "The lower end of that rate's 95% interval.");
    describe_gauge!(OWN_RATE_HIGH, "The upper end of that rate's 95% interval.");
    describe_gauge!(OWN_RATE_RAISED, "The false-accept rate among enrolled speakers, with the rise in thresholds.");
    describe_gauge!(THRESHOLD_RISE, "What verifiers add to the active bundle's thresholds.");
    describe_counter!(CERTIFICATE_LOADS, "Changes of the TLS files, by result.");
    describe_counter!(REBUILDS, "Voiceprints rebuilt from kept speech.");
    describe_counter!(EXPIRIES, "Speakers erased for lack of use.");
    describe_gauge!(RETENTION_HELD, "1 while expiry and the pruning of the audit log wait for an operator.");
    describe_counter!(JOBS, "Jobs that this trainer saw to their end, by result.");
    describe_counter!(DELIVERIES, "Tries at sending an event to the webhook, by result.");
    describe_gauge!(WEBHOOK_LAG, "The age of the oldest event that the webhook has not taken.");
    describe_gauge!(STORE_UP, "1 while the store takes writes, and its key is at hand.");
    describe_histogram!(STORE_TIME, "What calls wait for the store, by operation.");
}

/// Measures how long ready tasks wait for a core, and folds raw samples into the histograms so that they do not pile
/// up in memory. It never returns.
pub async fn run_upkeep(handle: PrometheusHandle) {
    loop {
        for _ in 0..PROBES_PER_UPKEEP {
            let due = Instant::now() + QUEUE_PROBE;
            tokio::time::sleep_until(due.into()).await;
            histogram!(QUEUE_LAG).record(due.elapsed());
        }
        handle.run_upkeep();
    }
}

/// Counts as a call in flight until it is dropped.
pub struct ActiveCall(());

impl ActiveCall {
    pub fn begin(transport: &'static str) -> Self {
        counter!(CALLS, "transport" => transport).increment(1);
        gauge!(CALLS_ACTIVE).increment(1);
        Self(())
    }
}

impl Drop for ActiveCall {
    fn drop(&mut self) {
        gauge!(CALLS_ACTIVE).decrement(1);
    }
}

pub fn heard_a_second() {
    static SECONDS: LazyLock<Counter> = LazyLock::new(|| counter!(AUDIO));
    SECONDS.increment(1);
}

pub fn scored_after(lag: Duration) {
    static LAGS: LazyLock<Histogram> = LazyLock::new(|| histogram!(SCORE_LAG));
    LAGS.record(lag);
}

pub async fn timed<T>(operation: &'static str, work: impl Future<Output = T>) -> T {
    let began = Instant::now();
    let done = work.await;
    histogram!(STORE_TIME, "operation" => operation).record(began.elapsed());
    done
}

pub fn refused(cause: &'static str) {
    counter!(REFUSALS, "cause" => cause).increment(1);
}

pub fn handshake_failed(error: &std::io::Error) {
    refused("tls");
    tracing::debug!(%error, "a TLS handshake failed");
}

pub fn call_failed(status: &Status) {
    counter!(CALL_ERRORS, "code" => format!("{:?}", status.code())).increment(1);
    tracing::info!(code = ?status.code(), problem = status.message(), "call failed");
}

pub fn decided(DecisionRecord { id, decision, bundle, .. }: &DecisionRecord) {
    let (outcome, reason) = (decision.reason.outcome().name(), decision.reason.name());
    let (speech_seconds, scores) = (decision.speech.as_secs_f64(), decision.scores);
    counter!(DECISIONS, "outcome" => outcome, "reason" => reason).increment(1);
    if scores != Scores::default() {
        histogram!(DECISION_SPEECH, "outcome" => outcome).record(speech_seconds);
        histogram!(DECISION_RATIO, "outcome" => outcome).record(scores.log_likelihood_ratio);
        histogram!(DECISION_WGC, "outcome" => outcome).record(scores.wgc);
        histogram!(DECISION_WAC, "outcome" => outcome).record(scores.wac);
    }
    tracing::info!(decision_id = id, outcome, reason, speech_seconds, %bundle, "decided");
}

pub fn alerted(kind: AlertKind) {
    counter!(ALERTS, "kind" => format!("{kind:?}").to_snake_case()).increment(1);
}

pub fn attempt_settled(has_locked: bool) {
    counter!(LOCKOUTS).increment(has_locked.into());
}

pub fn certificate_read(failure: Option<&impl Display>) {
    counter!(CERTIFICATE_LOADS, "result" => if failure.is_none() { "loaded" } else { "refused" }).increment(1);
    match failure {
        None => tracing::info!("new TLS files loaded"),
        Some(error) => tracing::error!(%error, "new TLS files refused; the last good ones stay in use"),
    }
}

pub fn enrolment_ended(is_stored: bool) {
    let result = if is_stored { "stored" } else { "refused" };
    counter!(ENROLMENTS, "result" => result).increment(1);
    tracing::info!(result, "enrolment ended");
}

pub fn voiceprint_rebuilt() {
    counter!(REBUILDS).increment(1);
}

pub fn speakers_expired(count: u64) {
    counter!(EXPIRIES).increment(count);
}

pub fn retention_is_held(is_held: bool) {
    gauge!(RETENTION_HELD).set(u8::from(is_held));
}

pub fn job_ended(job: &str, has_succeeded: bool) {
    let result = if has_succeeded { "succeeded" } else { "failed" };
    counter!(JOBS, "result" => result).increment(1);
    tracing::info!(job, result, "job ended");
}

/// A gauge cannot be withdrawn, so the rates are NaN while there is no measurement.
pub fn own_rate_is(own: Option<&OwnRate>) {
    let rates = own.map_or([f64::NAN; 4], |own| [own.rate, own.low, own.high, own.raised_rate]);
    for (name, rate) in [OWN_RATE, OWN_RATE_LOW, OWN_RATE_HIGH, OWN_RATE_RAISED].into_iter().zip(rates) {
        gauge!(name).set(rate);
    }
    gauge!(THRESHOLD_RISE).set(own.map_or(0.0, |own| own.rise));
}

pub fn speakers_reviewed(own: Option<&OwnRate>, took: Duration) {
    let seconds = took.as_secs_f64();
    match own {
        Some(OwnRate { rate, low, high, rise, people, .. }) => {
            tracing::info!(rate, low, high, rise, people, seconds, "false accepts measured among own speakers")
        }
        None => tracing::debug!(seconds, "too few people are enrolled to measure false accepts"),
    }
}

pub fn webhook_tried(event_id: &str, failure: Option<&str>) {
    counter!(DELIVERIES, "result" => if failure.is_none() { "delivered" } else { "failed" }).increment(1);
    if let Some(cause) = failure {
        tracing::warn!(event_id, cause, "the webhook did not take an event, which will be sent again");
    }
}

pub fn webhook_lags_by(lag: Duration) {
    gauge!(WEBHOOK_LAG).set(lag);
}

pub fn store_is_up(is_up: bool) {
    gauge!(STORE_UP).set(u8::from(is_up));
}

pub fn calls_limit_is(most: u32) {
    gauge!(CALLS_LIMIT).set(most);
}

pub fn bundle_loaded(version: &BundleVersion, previous: Option<&BundleVersion>) {
    if let Some(previous) = previous {
        gauge!(BUNDLE_ACTIVE, "version" => previous.to_string()).set(0);
    }
    gauge!(BUNDLE_ACTIVE, "version" => version.to_string()).set(1);
    counter!(BUNDLE_LOADS, "result" => "loaded").increment(1);
    tracing::info!(bundle = %version, "bundle loaded");
}

pub fn bundle_refused(version: &BundleVersion, error: &impl Display) {
    counter!(BUNDLE_LOADS, "result" => "refused").increment(1);
    tracing::error!(bundle = %version, %error, "bundle refused");
}
