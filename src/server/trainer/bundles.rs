//! Publishes, activates and retires bundles.

use super::downloads::{Download, chunks, download};
use super::state::{Reply, TrainerService};
use super::uploads::Upload;
use crate::bundle::{BundleFile, BundleVersion, LARGEST_BUNDLE_BYTES};
use crate::server::api;
use crate::server::compute::compute;
use crate::server::messages::paging::{Page, key};
use crate::server::models::loaded::LoadedBundle;
use crate::store::{BundleRecord, OwnRate, Refusal};

fn version(text: String) -> Reply<BundleVersion> {
    key("bundle_version", text).map(BundleVersion)
}

impl TrainerService {
    pub(super) async fn publish_bundle(
        &self,
        chunks: &mut Upload<'_, api::PublishBundleRequest>,
    ) -> Reply<api::PublishBundleResponse> {
        // A cancelled upload looks like a finished one, but then the checksum fails.
        let bytes = chunks.file(|message| message.chunk, LARGEST_BUNDLE_BYTES).await?;
        let bundle = compute(|| BundleFile::decode(bytes)).await??;
        let version = bundle.version().clone();
        chunks.grant.confirm().await?;
        self.store.add_bundle(&bundle, false).await?;
        let loaded = LoadedBundle::new(&self.store, bundle).await?;
        self.models.switch(loaded, self.store.activate_bundle(&version, false)).await?;
        Ok(api::PublishBundleResponse { bundle_version: version.0 })
    }

    pub(super) async fn activate_bundle(
        &self,
        request: api::ActivateBundleRequest,
    ) -> Reply<api::ActivateBundleResponse> {
        let version = version(request.bundle_version)?;
        let loaded = LoadedBundle::from_store(&self.store, &version).await?;
        self.models.switch(loaded, self.store.activate_bundle(&version, request.force)).await?;
        Ok(api::ActivateBundleResponse {})
    }

    pub(super) async fn roll_back_bundle(&self, _: api::RollBackBundleRequest) -> Reply<api::RollBackBundleResponse> {
        let latest: [_; 2] = self.store.activations(2).await?.try_into().map_err(|_| Refusal::NoEarlierBundle)?;
        let [from, to] = latest.map(|activation| activation.version);
        let loaded = LoadedBundle::from_store(&self.store, &to).await?;
        self.models.switch(loaded, self.store.roll_back(&from)).await?;
        Ok(api::RollBackBundleResponse { bundle_version: to.0 })
    }

    pub(super) async fn list_bundles(&self, request: api::ListBundlesRequest) -> Reply<api::ListBundlesResponse> {
        let page = Page::new(request.page_size, request.page_token)?;
        let records = self.store.bundles(&page.after, page.size).await?;
        let (bundles, next_page_token) = page.messages(records, |bundle: &api::Bundle| &bundle.bundle_version);
        Ok(api::ListBundlesResponse { bundles, next_page_token })
    }

    pub(super) async fn export_bundle(
        &self,
        request: api::ExportBundleRequest,
    ) -> Reply<Download<api::ExportBundleResponse>> {
        let version = match request.bundle_version.is_empty() {
            true => self.store.activations(1).await?.pop().ok_or(Refusal::NoSuchBundle)?.version,
            false => version(request.bundle_version)?,
        };
        let bytes = self.store.bundle_bytes(&version).await?;
        Ok(download(chunks(bytes).map(|chunk| api::ExportBundleResponse { chunk })))
    }

    pub(super) async fn delete_bundle(&self, request: api::DeleteBundleRequest) -> Reply<api::DeleteBundleResponse> {
        self.store.delete_bundle(&version(request.bundle_version)?).await?;
        Ok(api::DeleteBundleResponse {})
    }
}

impl From<BundleRecord> for api::Bundle {
    fn from(record: BundleRecord) -> Self {
        Self {
            bundle_version: record.version.0,
            active: record.is_active,
            measured_worse: record.is_worse,
            create_time: Some(record.added_at.into()),
            size_bytes: record.bytes,
            recipe: record.provenance.recipe,
            training_speakers: record.provenance.speakers as u32,
            adaptation_speakers: record.provenance.adaptation_speakers as u32,
            has_network: record.provenance.has_network,
            own_false_accepts: record.own_rate.map(Into::into),
        }
    }
}

impl From<OwnRate> for api::OwnFalseAccepts {
    fn from(own: OwnRate) -> Self {
        Self {
            rate: own.rate,
            rate_low: own.low,
            rate_high: own.high,
            policy_rate: own.policy_rate,
            threshold_rise: own.rise.into(),
            raised_rate: own.raised_rate,
            people: own.people as u32,
            trials: own.trials as u32,
            measure_time: Some(own.measured_at.into()),
        }
    }
}
