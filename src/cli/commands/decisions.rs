//! `voicegate decisions`.

use serde_json::{Value, json};

use super::audit::Period;
use crate::cli::client::connection::{Server, for_each_page, reply};
use crate::cli::output::events::describe_decision;
use crate::cli::output::printer::Output;
use crate::cli::output::words::{percent, whole_seconds};
use crate::server::api;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print every recorded decision for a call
    Show { call_id: String },
    /// Record who a caller proved to be
    Mark { decision_id: String, truth: Truth },
    /// Print the error rates that the marks show
    Rates(Period),
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Truth {
    Genuine,
    Fraud,
    /// Takes a mark off
    Unknown,
}

impl Command {
    pub async fn run(self, server: &Server, output: Output) -> anyhow::Result<()> {
        match self {
            Self::Show { call_id } => {
                let mut verifier = server.verifier().await?;
                let page = async |page_token| {
                    let request = api::ListDecisionsRequest { call_id: call_id.clone(), page_size: 0, page_token };
                    reply(verifier.list_decisions(request).await).map(|page| (page.decisions, page.next_page_token))
                };
                let count = for_each_page(page, |decision| output.recorded_decision(&decision)).await?;
                anyhow::ensure!(count > 0, "no decision is recorded for call {call_id}");
                Ok(())
            }
            Self::Mark { decision_id, truth } => {
                let mark = match truth {
                    Truth::Genuine => api::Mark::Genuine,
                    Truth::Fraud => api::Mark::Fraud,
                    Truth::Unknown => api::Mark::Unspecified,
                };
                let request = api::MarkDecisionRequest { decision_id, mark: mark.into() };
                let marked = reply(server.trainer().await?.mark_decision(request).await)?;
                output.recorded_decision(&marked.decision.unwrap_or_default())
            }
            Self::Rates(Period { since: start_time, until: end_time }) => {
                let request = api::GetErrorRatesRequest { start_time, end_time };
                let rates = reply(server.trainer().await?.get_error_rates(request).await)?;
                rates.by_bundle.into_iter().chain(rates.total).try_for_each(|rates| output.error_rates(rates))
            }
        }
    }
}

impl Output {
    fn recorded_decision(self, decision: &api::Decision) -> anyhow::Result<()> {
        let (object, words) = describe_decision(decision);
        let api::Decision { decision_id, speaker_id, decide_time, .. } = decision;
        self.print(object, format_args!("{}\t{speaker_id}\t{words}\t{decision_id}", whole_seconds(*decide_time)))
    }

    fn error_rates(self, rates: api::ErrorRates) -> anyhow::Result<()> {
        let counts = |counts: Option<api::OutcomeCounts>| -> (u64, Value) {
            let api::OutcomeCounts { accepted, rejected, inconclusive } = counts.unwrap_or_default();
            let object = json!({"accepted": accepted, "rejected": rejected, "inconclusive": inconclusive});
            (accepted + rejected + inconclusive, object)
        };
        let ((genuine_calls, genuine), (frauds, fraud)) = (counts(rates.genuine), counts(rates.fraud));
        let bundle = (!rates.bundle_version.is_empty()).then_some(&rates.bundle_version);
        let [false_accepts, false_rejects, misses] =
            [rates.false_accept_rate, rates.false_reject_rate, rates.miss_rate]
                .map(|rate| rate.map_or("-".into(), percent));
        let text = format!(
            "{}: of {frauds} marked fraud, {false_accepts} accepted; \
             of {genuine_calls} marked genuine, {false_rejects} rejected and {misses} not accepted",
            bundle.map_or("all bundles", String::as_str),
        );
        let object = json!({
            "bundle_version": bundle,
            "genuine": genuine,
            "fraud": fraud,
            "false_accept_rate": rates.false_accept_rate,
            "false_reject_rate": rates.false_reject_rate,
            "miss_rate": rates.miss_rate,
        });
        self.print(object, text)
    }
}
