//! Delivers the deployment's decisions and alerts to one URL, signed as Standard Webhooks specifies.
//!
//! It works from a queue in the store, so no call waits for it, and a restart loses nothing.

use std::time::{Duration, SystemTime};

use anyhow::{Context, ensure};
use futures_util::future::join_all;
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use standardwebhooks::{HEADER_WEBHOOK_ID, HEADER_WEBHOOK_SIGNATURE, HEADER_WEBHOOK_TIMESTAMP};
use url::{Host, Url};

use super::http_client::http_client;
use super::messages::json;
use super::messages::results::CallResult;
use super::telemetry;
use crate::store::{AuditEvent, Delivery, DeliveryResult, Store, StoreError};

const POLL: Duration = Duration::from_millis(100);
const SENT_AT_ONCE: u32 = 16;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
/// Events that a process took and never settled are sent again after this long.
const LEASE: Duration = Duration::from_secs(20);
/// The wait doubles from the first to the longest. A receiver can ask for more with `Retry-After`.
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(60);
const LONGEST_ASKED_RETRY: Duration = Duration::from_secs(3600);
/// The base64 of the 24 bytes that the specification asks for.
const SHORTEST_SECRET: usize = 32;

#[derive(Clone)]
pub struct Webhook {
    url: Url,
    signers: Vec<standardwebhooks::Webhook>,
    client: reqwest::Client,
}

/// Why a try failed. It never holds the URL, which may have a token in it.
struct Failure {
    cause: String,
    asked_wait: Duration,
}

impl<E: std::error::Error + Send + Sync + 'static> From<E> for Failure {
    fn from(error: E) -> Self {
        Self { cause: format!("{:#}", anyhow::Error::from(error)), asked_wait: Duration::ZERO }
    }
}

impl Webhook {
    /// `secrets` are parted by white space or commas. Each signs every event, so that one can be replaced.
    pub fn new(url: &str, secrets: &str, is_behind_tls_proxy: bool) -> anyhow::Result<Self> {
        let url: Url = url.parse().context("the webhook's URL cannot be read")?;
        let is_loopback = match url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            name => name == Some(Host::Domain("localhost")),
        };
        let is_private = url.scheme() == "https" || (url.scheme() == "http" && (is_loopback || is_behind_tls_proxy));
        ensure!(
            is_private,
            "the webhook's URL must start with https://, unless it is on loopback or you give --behind-tls-proxy"
        );
        let signer = |secret: &str| {
            let is_long_enough = secret.trim_start_matches("whsec_").len() >= SHORTEST_SECRET;
            standardwebhooks::Webhook::new(secret).ok().filter(|_| is_long_enough)
        };
        let signers: Option<Vec<_>> = secrets.replace(',', " ").split_whitespace().map(signer).collect();
        let signers = signers.filter(|signers| !signers.is_empty()).context(
            "the webhook needs a secret, in --webhook-secret-file or VOICEGATE_WEBHOOK_SECRET: whsec_ and then the base64 \
             of 24 random bytes or more",
        )?;
        let client = http_client().timeout(REQUEST_TIMEOUT).redirect(reqwest::redirect::Policy::none());
        Ok(Self { url, signers, client: if is_loopback { client.no_proxy() } else { client }.build()? })
    }

    /// It never returns.
    pub(super) async fn keep_delivering(&self, store: &Store) {
        loop {
            // An outage of the store is reported elsewhere, and the queue waits it out.
            tokio::time::sleep(self.deliver_some(store).await.unwrap_or(FIRST_RETRY)).await;
        }
    }

    /// Returns how long to wait before the next round.
    async fn deliver_some(&self, store: &Store) -> Result<Duration, StoreError> {
        let backlog = store.queue_deliveries().await?;
        telemetry::webhook_lags_by(backlog.oldest.and_then(|oldest| oldest.elapsed().ok()).unwrap_or_default());
        if !backlog.has_due {
            return Ok(POLL);
        }
        let deliveries = store.take_deliveries(SENT_AT_ONCE, LEASE).await?;
        let results = join_all(deliveries.into_iter().map(|delivery| self.deliver(delivery))).await;
        store.settle_deliveries(&results).await?;
        // A receiver that is down gets one round a second, however long the queue is.
        let is_down = !results.is_empty() && results.iter().all(|result| result.retry_after.is_some());
        Ok(if is_down { FIRST_RETRY } else { Duration::ZERO })
    }

    async fn deliver(&self, Delivery { event, earlier_tries }: Delivery) -> DeliveryResult {
        let (event_id, failure) = (event.id.clone(), self.send(event).await.err());
        telemetry::webhook_tried(&event_id, failure.as_ref().map(|failure| failure.cause.as_str()));
        let backoff = FIRST_RETRY.saturating_mul(2u32.saturating_pow(earlier_tries)).min(LONGEST_RETRY);
        let backoff = backoff.mul_f64(rand::random_range(0.75..1.0));
        let retry_after = failure.map(|failure| failure.asked_wait.clamp(backoff, LONGEST_ASKED_RETRY));
        DeliveryResult { event_id, retry_after }
    }

    async fn send(&self, event: AuditEvent) -> Result<(), Failure> {
        let (id, made_at) = (event.id.clone(), prost_types::Timestamp::from(event.at).to_string());
        let (kind, data) = match CallResult::of(event) {
            Some(CallResult::Decision(decision)) => ("voicegate.decision", json::of(&*decision)?),
            Some(CallResult::Alert(alert)) => ("voicegate.alert", json::of(&alert)?),
            None => return Ok(()),
        };
        let body = serde_json::json!({"type": kind, "timestamp": made_at, "data": data}).to_string();
        let now = SystemTime::UNIX_EPOCH.elapsed()?.as_secs() as i64;
        let signatures = self.signers.iter().map(|signer| signer.sign(&id, now, body.as_bytes()));
        let request = (self.client.post(self.url.clone()))
            .header(CONTENT_TYPE, "application/json")
            .header(HEADER_WEBHOOK_ID, &id)
            .header(HEADER_WEBHOOK_TIMESTAMP, now)
            .header(HEADER_WEBHOOK_SIGNATURE, signatures.collect::<Result<Vec<_>, _>>()?.join(" "));
        let response = request.body(body).send().await.map_err(reqwest::Error::without_url)?;
        if response.status().is_success() {
            return Ok(());
        }
        let asked = response.headers().get(RETRY_AFTER).and_then(|seconds| seconds.to_str().ok()?.parse().ok());
        let cause = format!("the receiver answered {}", response.status());
        Err(Failure { cause, asked_wait: Duration::from_secs(asked.unwrap_or_default()) })
    }
}
