//! The `Trainer` service.

use tonic::{Request, Response, Status, Streaming};

use super::downloads::Download;
use super::state::TrainerService;
use crate::server::api;

/// Hands each method to the one of the same name in the files beside this one.
macro_rules! serve {
    (
        uploads { $($upload:ident($message:ty) -> $result:ty;)* }
        $($method:ident($request:ty) -> $response:ty;)*
    ) => {
        #[tonic::async_trait]
        impl api::trainer_server::Trainer for TrainerService {
            type ExportBundleStream = Download<api::ExportBundleResponse>;
            type ExportSpeakerStream = Download<api::ExportSpeakerResponse>;

            $(async fn $upload(&self, request: Request<Streaming<$message>>) -> Result<Response<$result>, Status> {
                Ok(Response::new(TrainerService::$upload(self, &mut self.upload(request)?).await?))
            })*

            $(async fn $method(&self, request: Request<$request>) -> Result<Response<$response>, Status> {
                Ok(Response::new(TrainerService::$method(self, request.into_inner()).await?))
            })*
        }
    };
}

serve! {
    uploads {
        enroll(api::EnrollRequest) -> api::EnrollResponse;
        add_fraudster(api::AddFraudsterRequest) -> api::AddFraudsterResponse;
        add_agent(api::AddAgentRequest) -> api::AddAgentResponse;
        publish_bundle(api::PublishBundleRequest) -> api::PublishBundleResponse;
        upload_network(api::UploadNetworkRequest) -> api::UploadNetworkResponse;
    }
    list_speakers(api::ListSpeakersRequest) -> api::ListSpeakersResponse;
    get_speaker(api::GetSpeakerRequest) -> api::GetSpeakerResponse;
    lock_speaker(api::LockSpeakerRequest) -> api::LockSpeakerResponse;
    unlock_speaker(api::UnlockSpeakerRequest) -> api::UnlockSpeakerResponse;
    record_consent(api::RecordConsentRequest) -> api::RecordConsentResponse;
    delete_speaker(api::DeleteSpeakerRequest) -> api::DeleteSpeakerResponse;
    opt_out_speaker(api::OptOutSpeakerRequest) -> api::OptOutSpeakerResponse;
    opt_in_speaker(api::OptInSpeakerRequest) -> api::OptInSpeakerResponse;
    list_erasures(api::ListErasuresRequest) -> api::ListErasuresResponse;
    apply_erasures(api::ApplyErasuresRequest) -> api::ApplyErasuresResponse;
    get_retention(api::GetRetentionRequest) -> api::GetRetentionResponse;
    release_retention(api::ReleaseRetentionRequest) -> api::ReleaseRetentionResponse;
    search_watchlist(api::SearchWatchlistRequest) -> api::SearchWatchlistResponse;
    list_fraudsters(api::ListFraudstersRequest) -> api::ListFraudstersResponse;
    delete_fraudster(api::DeleteFraudsterRequest) -> api::DeleteFraudsterResponse;
    list_agents(api::ListAgentsRequest) -> api::ListAgentsResponse;
    delete_agent(api::DeleteAgentRequest) -> api::DeleteAgentResponse;
    list_audit_events(api::ListAuditEventsRequest) -> api::ListAuditEventsResponse;
    mark_decision(api::MarkDecisionRequest) -> api::MarkDecisionResponse;
    get_error_rates(api::GetErrorRatesRequest) -> api::GetErrorRatesResponse;
    list_bundles(api::ListBundlesRequest) -> api::ListBundlesResponse;
    activate_bundle(api::ActivateBundleRequest) -> api::ActivateBundleResponse;
    roll_back_bundle(api::RollBackBundleRequest) -> api::RollBackBundleResponse;
    export_bundle(api::ExportBundleRequest) -> Download<api::ExportBundleResponse>;
    export_speaker(api::ExportSpeakerRequest) -> Download<api::ExportSpeakerResponse>;
    delete_bundle(api::DeleteBundleRequest) -> api::DeleteBundleResponse;
    create_job(api::CreateJobRequest) -> api::CreateJobResponse;
    get_job(api::GetJobRequest) -> api::GetJobResponse;
    list_jobs(api::ListJobsRequest) -> api::ListJobsResponse;
    cancel_job(api::CancelJobRequest) -> api::CancelJobResponse;
}
