//! Reads the audit log, and keeps operators' marks on decisions.

use prost_types::Timestamp;

use super::state::{Reply, TrainerService};
use crate::decision::Outcome;
use crate::server::api;
use crate::server::error::invalid;
use crate::server::messages::convert;
use crate::server::messages::paging::{Page, key};
use crate::store::{AuditFilter, Mark, MarkedCount, Period};

fn period(start: Option<Timestamp>, end: Option<Timestamp>) -> Reply<Period> {
    Ok(Period { since: convert::time("start_time", start)?, until: convert::time("end_time", end)? })
}

impl TrainerService {
    pub(super) async fn list_audit_events(
        &self,
        request: api::ListAuditEventsRequest,
    ) -> Reply<api::ListAuditEventsResponse> {
        let filter = AuditFilter {
            call: convert::optional("call_id", &request.call_id)?,
            speaker: convert::optional("speaker_id", &request.speaker_id)?,
            action: convert::optional("action", &request.action)?,
            is_results_only: request.results_only,
            is_newest_first: request.newest_first,
            period: period(request.start_time, request.end_time)?,
        };
        let page = Page::new(request.page_size, request.page_token)?;
        let records = self.store.audit(&filter, &page.after, page.size).await?;
        let (events, next_page_token) = page.messages(records, |event: &api::AuditEvent| &event.event_id);
        Ok(api::ListAuditEventsResponse { events, next_page_token })
    }

    pub(super) async fn mark_decision(&self, request: api::MarkDecisionRequest) -> Reply<api::MarkDecisionResponse> {
        let mark = match api::Mark::try_from(request.mark).map_err(invalid("mark"))? {
            api::Mark::Unspecified => None,
            api::Mark::Genuine => Some(Mark::Genuine),
            api::Mark::Fraud => Some(Mark::Fraud),
        };
        let record = self.store.mark_decision(&key("decision_id", request.decision_id)?, mark).await?;
        Ok(api::MarkDecisionResponse { decision: Some(record.into()) })
    }

    pub(super) async fn get_error_rates(
        &self,
        request: api::GetErrorRatesRequest,
    ) -> Reply<api::GetErrorRatesResponse> {
        let counts = self.store.count_marked(period(request.start_time, request.end_time)?).await?;
        let by_bundle = counts.chunk_by(|a, b| a.bundle == b.bundle).map(|some| rates(&some[0].bundle.0, some));
        Ok(api::GetErrorRatesResponse { by_bundle: by_bundle.collect(), total: Some(rates("", &counts)) })
    }
}

fn rates(bundle_version: &str, counts: &[MarkedCount]) -> api::ErrorRates {
    let [genuine, fraud] = [Mark::Genuine, Mark::Fraud].map(|mark| {
        let count = |outcome| {
            counts.iter().filter(|n| n.mark == mark && n.reason.outcome() == outcome).map(|n| n.decisions).sum()
        };
        let [accepted, rejected, inconclusive] = [Outcome::Accept, Outcome::Reject, Outcome::Inconclusive].map(count);
        api::OutcomeCounts { accepted, rejected, inconclusive }
    });
    let share = |part: u64, of: api::OutcomeCounts| {
        let all = of.accepted + of.rejected + of.inconclusive;
        (all > 0).then(|| part as f64 / all as f64)
    };
    api::ErrorRates {
        bundle_version: bundle_version.into(),
        false_accept_rate: share(fraud.accepted, fraud),
        false_reject_rate: share(genuine.rejected, genuine),
        miss_rate: share(genuine.rejected + genuine.inconclusive, genuine),
        genuine: Some(genuine),
        fraud: Some(fraud),
    }
}
