//! Metrics and log lines. Neither holds audio or a speaker id.

use std::sync::LazyLock;
use std::time::Duration;

use metrics::{counter, describe_counter, describe_gauge, describe_histogram, gauge, histogram};
use metrics_exporter_prometheus::{Matcher, PrometheusBuilder, PrometheusHandle};
use tonic::Status;

use super::error::ServerError;
use crate::bundle::BundleVersion;
use crate::store::DecisionRecord;

const CALLS_ACTIVE: &str = "voicegate_calls_active";
const CALL_ERRORS: &str = "voicegate_call_errors_total";
const DECISIONS: &str = "voicegate_decisions_total";
const DECISION_SPEECH: &str = "voicegate_decision_speech_seconds";
const DECISION_RATIO: &str = "voicegate_decision_log_likelihood_ratio";
const ENROLMENTS: &str = "voicegate_enrolments_total";
const BUNDLE_LOADS: &str = "voicegate_bundle_loads_total";
const BUNDLE_ACTIVE: &str = "voicegate_bundle_active";
const REBUILDS: &str = "voicegate_voiceprints_rebuilt_total";
const EXPIRIES: &str = "voicegate_speakers_expired_total";
const JOBS: &str = "voicegate_jobs_total";
const STORE_UP: &str = "voicegate_store_up";

const UPKEEP: Duration = Duration::from_secs(5);

/// The process has one recorder, however many daemons it starts.
pub fn install() -> PrometheusHandle {
    static HANDLE: LazyLock<PrometheusHandle> = LazyLock::new(|| {
        let recorder = PrometheusBuilder::new()
            .set_buckets_for_metric(Matcher::Full(DECISION_SPEECH.into()), &[2.0, 3.0, 4.0, 6.0, 8.0, 11.0, 15.0])
            .and_then(|builder| builder.set_buckets(&[-10.0, -5.0, -3.0, -1.0, 1.0, 3.0, 5.0, 10.0]))
            .expect("the buckets are not empty")
            .build_recorder();
        let handle = recorder.handle();
        if metrics::set_global_recorder(recorder).is_err() {
            tracing::warn!("this program has its own metrics recorder, so /metrics will be empty");
        }
        describe_gauge!(CALLS_ACTIVE, "Calls in flight.");
        describe_counter!(CALL_ERRORS, "Calls that ended in an error, by gRPC code.");
        describe_counter!(DECISIONS, "Decisions, by outcome and reason.");
        describe_histogram!(DECISION_SPEECH, "Speech that a decision used, by outcome.");
        describe_histogram!(DECISION_RATIO, "The log-likelihood ratio at the decision, by outcome.");
        describe_counter!(ENROLMENTS, "Enrolments, by result.");
        describe_counter!(BUNDLE_LOADS, "Bundles read for use, by result.");
        describe_gauge!(BUNDLE_ACTIVE, "1 for the bundle that new calls use.");
        describe_counter!(REBUILDS, "Voiceprints rebuilt from kept speech.");
        describe_counter!(EXPIRIES, "Speakers erased for lack of use.");
        describe_counter!(JOBS, "Jobs that this trainer saw to their end, by result.");
        describe_gauge!(STORE_UP, "1 while the store takes writes, and its key is at hand.");
        gauge!(CALLS_ACTIVE).set(0);
        handle
    });
    HANDLE.clone()
}

/// Histograms keep every sample until this folds them in. It never returns.
pub async fn keep_up(handle: PrometheusHandle) {
    loop {
        tokio::time::sleep(UPKEEP).await;
        handle.run_upkeep();
    }
}

/// Counts as a call in flight until it is dropped.
pub struct ActiveCall(());

impl ActiveCall {
    pub fn begin() -> Self {
        gauge!(CALLS_ACTIVE).increment(1);
        Self(())
    }
}

impl Drop for ActiveCall {
    fn drop(&mut self) {
        gauge!(CALLS_ACTIVE).decrement(1);
    }
}

pub fn call_failed(status: &Status) {
    counter!(CALL_ERRORS, "code" => format!("{:?}", status.code())).increment(1);
    tracing::info!(code = ?status.code(), problem = status.message(), "call failed");
}

pub fn decided(DecisionRecord { id, decision, bundle, .. }: &DecisionRecord) {
    let (outcome, reason) = (decision.reason.outcome().name(), decision.reason.name());
    let (speech_seconds, ratio) = (decision.speech.as_secs_f64(), decision.scores.log_likelihood_ratio);
    counter!(DECISIONS, "outcome" => outcome, "reason" => reason).increment(1);
    if !decision.speech.is_zero() {
        histogram!(DECISION_SPEECH, "outcome" => outcome).record(speech_seconds);
        histogram!(DECISION_RATIO, "outcome" => outcome).record(ratio);
    }
    tracing::info!(decision_id = id, outcome, reason, speech_seconds, %bundle, "decided");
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

pub fn job_ended(job: &str, has_succeeded: bool) {
    let result = if has_succeeded { "succeeded" } else { "failed" };
    counter!(JOBS, "result" => result).increment(1);
    tracing::info!(job, result, "job ended");
}

pub fn store_is_up(is_up: bool) {
    gauge!(STORE_UP).set(u8::from(is_up));
}

pub fn bundle_loaded(version: &BundleVersion, previous: Option<&BundleVersion>) {
    if let Some(previous) = previous {
        gauge!(BUNDLE_ACTIVE, "version" => previous.to_string()).set(0);
    }
    gauge!(BUNDLE_ACTIVE, "version" => version.to_string()).set(1);
    counter!(BUNDLE_LOADS, "result" => "loaded").increment(1);
    tracing::info!(bundle = %version, "bundle loaded");
}

pub fn bundle_refused(version: &BundleVersion, error: &ServerError) {
    counter!(BUNDLE_LOADS, "result" => "refused").increment(1);
    tracing::error!(bundle = %version, %error, "bundle refused");
}
