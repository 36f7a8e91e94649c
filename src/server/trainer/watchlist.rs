//! Adds known fraudsters to the watchlist, and takes them off.

use std::sync::Arc;

use super::state::{Reply, TrainerService};
use super::uploads::{Recordings, Step, Upload, out_of_place};
use crate::enrolment::{EnrolmentError, voiceprint};
use crate::ids::FraudsterId;
use crate::server::api;
use crate::server::api::add_fraudster_request::Input;
use crate::server::compute::compute_heavy;
use crate::server::error::invalid;
use crate::server::messages::convert;
use crate::server::messages::paging::Page;
use crate::store::Fraudster;

impl TrainerService {
    pub(super) async fn add_fraudster(
        &self,
        upload: &mut Upload<'_, api::AddFraudsterRequest>,
    ) -> Reply<api::AddFraudsterResponse> {
        let mut recordings = Recordings::default();
        let Some(Input::FraudsterId(id)) = upload.step().await?.input else {
            return Err(invalid("fraudster_id")("the first message must be the id, before any audio"));
        };
        let id: FraudsterId = id.parse().map_err(invalid("fraudster_id"))?;
        id.check_new().map_err(invalid("fraudster_id"))?;
        let audio = loop {
            let step = match upload.step().await?.input {
                Some(Input::Recording(format)) => Step::Recording(format),
                Some(Input::Audio(bytes)) => Step::Audio(bytes),
                Some(Input::Commit(_)) => Step::Commit,
                Some(Input::FraudsterId(_)) | None => return Err(out_of_place()),
            };
            if let Some(audio) = recordings.take(step, upload).await? {
                break audio;
            }
        };
        let (loaded, least_speech) = (self.models.active(), self.config.least_enrolment_speech);
        let bundle = Arc::clone(&loaded.bundle);
        let (built, speech) = compute_heavy(move || -> Result<_, EnrolmentError> {
            let enrolment = audio.finish();
            enrolment.check(least_speech)?;
            Ok((voiceprint(&bundle.engine, &enrolment.speech)?, enrolment.speech))
        })
        .await??;
        upload.grant.confirm().await?;
        let added = self.store.add_fraudster(&id, &speech, loaded.bundle.version(), &built).await?;
        Ok(api::AddFraudsterResponse { fraudster: Some(added.into()) })
    }

    pub(super) async fn list_fraudsters(
        &self,
        request: api::ListFraudstersRequest,
    ) -> Reply<api::ListFraudstersResponse> {
        let (page, mut all) = (Page::new(request.page_size, request.page_token)?, self.store.fraudsters().await?);
        all.sort_by(|a, b| a.id.cmp(&b.id));
        let records = all.into_iter().filter(|entry| entry.id.as_str() > page.after.as_str()).take(page.size as usize);
        let (fraudsters, next_page_token) = page.messages(records, |entry: &api::Fraudster| &entry.fraudster_id);
        Ok(api::ListFraudstersResponse { fraudsters, next_page_token })
    }

    pub(super) async fn delete_fraudster(
        &self,
        request: api::DeleteFraudsterRequest,
    ) -> Reply<api::DeleteFraudsterResponse> {
        self.store.delete_fraudster(&request.fraudster_id.parse().map_err(invalid("fraudster_id"))?).await?;
        Ok(api::DeleteFraudsterResponse {})
    }
}

impl From<Fraudster> for api::Fraudster {
    fn from(Fraudster { id, added_at, speech, .. }: Fraudster) -> Self {
        let (speech_seconds, create_time) = (convert::seconds(speech), Some(added_at.into()));
        Self { fraudster_id: id.as_str().into(), speech_seconds, create_time }
    }
}
