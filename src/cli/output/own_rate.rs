//! A bundle's false-accept rate among the deployment's own speakers, as commands print it.

use serde_json::{Value, json};

use super::words::{percent, timestamp, whole_seconds};
use crate::server::api::OwnFalseAccepts;

pub fn object(own: &OwnFalseAccepts) -> Value {
    json!({
        "rate": own.rate,
        "rate_low": own.rate_low,
        "rate_high": own.rate_high,
        "policy_rate": own.policy_rate,
        "threshold_rise": own.threshold_rise,
        "raised_rate": own.raised_rate,
        "people": own.people,
        "trials": own.trials,
        "measure_time": timestamp(own.measure_time),
    })
}

/// The rate and any rise, in a few words.
pub fn summary(own: &OwnFalseAccepts) -> String {
    let [rate, low, high, raised] = [own.rate, own.rate_low, own.rate_high, own.raised_rate].map(percent);
    let mut text = format!("false accepts among own speakers {rate} (95% interval {low} to {high})");
    let rise = own.threshold_rise;
    text.extend((rise > 0.0).then(|| format!(", and {raised} with thresholds raised by {rise} nats")));
    text
}

/// How and when it was measured.
pub fn basis(own: &OwnFalseAccepts) -> String {
    let (time, policy) = (whole_seconds(own.measure_time), own.policy_rate);
    format!("measured at {time} on {} calls among {} people, under a policy of {policy}", own.trials, own.people)
}
