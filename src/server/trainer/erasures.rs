//! Lists what was erased or revoked, and applies such a list to a restored store.

use super::speakers::past_time;
use super::state::{Reply, TrainerService};
use crate::server::api;
use crate::server::error::{ServerError, invalid};
use crate::server::messages::paging::{LARGEST_PAGE, Page};
use crate::store::{ApiKey, Applied, Erasure, ErasureCause, Revocation};

const CAUSES: [(ErasureCause, api::ErasureCause); 4] = [
    (ErasureCause::Deleted, api::ErasureCause::Deleted),
    (ErasureCause::Replaced, api::ErasureCause::Replaced),
    (ErasureCause::Expired, api::ErasureCause::Expired),
    (ErasureCause::OptedOut, api::ErasureCause::OptedOut),
];

impl TrainerService {
    pub(super) async fn list_erasures(&self, request: api::ListErasuresRequest) -> Reply<api::ListErasuresResponse> {
        let page = Page::new(request.page_size, request.page_token)?;
        let records = self.store.erasures(&page.after, page.size).await?;
        let keys = if page.after.is_empty() { self.store.api_keys().await? } else { Vec::new() };
        let revoked = |ApiKey { name, revoked_at, .. }| {
            Some(api::Revocation { key_name: name.as_str().into(), revoke_time: Some(revoked_at?.into()) })
        };
        let (erasures, next_page_token) = page.messages(records, |erasure: &api::Erasure| &erasure.speaker_id);
        Ok(api::ListErasuresResponse {
            erasures,
            next_page_token,
            revocations: keys.into_iter().filter_map(revoked).collect(),
        })
    }

    pub(super) async fn apply_erasures(&self, request: api::ApplyErasuresRequest) -> Reply<api::ApplyErasuresResponse> {
        if request.erasures.len().max(request.revocations.len()) > LARGEST_PAGE as usize {
            return Err(invalid("erasures")(format!("send at most {LARGEST_PAGE} at once")));
        }
        let erasures: Vec<Erasure> = request.erasures.into_iter().map(erasure).collect::<Reply<_>>()?;
        let revocations: Vec<Revocation> = request.revocations.into_iter().map(revocation).collect::<Reply<_>>()?;
        let Applied { missed, unknown } = self.store.apply_erasures(&erasures).await?;
        let keys = if revocations.is_empty() { Vec::new() } else { self.store.api_keys().await? };
        let unknown_keys = revocations.iter().filter(|revoked| keys.iter().all(|key| key.name != revoked.name));
        Ok(api::ApplyErasuresResponse {
            unknown_key_names: unknown_keys.map(|revoked| revoked.name.as_str().into()).collect(),
            applied_count: missed + self.store.apply_revocations(&revocations).await?,
            unknown_speaker_ids: unknown.iter().map(|speaker| speaker.as_str().into()).collect(),
        })
    }
}

fn required(field: &'static str) -> impl FnOnce() -> ServerError {
    move || invalid(field)("it is required")
}

fn revocation(message: api::Revocation) -> Reply<Revocation> {
    let time = "revocations.revoke_time";
    Ok(Revocation {
        name: message.key_name.parse().map_err(invalid("revocations.key_name"))?,
        revoked_at: past_time(time, message.revoke_time)?.ok_or_else(required(time))?,
    })
}

fn erasure(message: api::Erasure) -> Reply<Erasure> {
    let &(cause, _) =
        CAUSES.iter().find(|(_, known)| *known == message.cause()).ok_or_else(required("erasures.cause"))?;
    Ok(Erasure {
        speaker: message.speaker_id.parse().map_err(invalid("erasures.speaker_id"))?,
        cause,
        erased_at: past_time("erasures.erase_time", message.erase_time)?.ok_or_else(required("erasures.erase_time"))?,
    })
}

impl From<Erasure> for api::Erasure {
    fn from(Erasure { speaker, cause, erased_at }: Erasure) -> Self {
        let &(_, cause) = CAUSES.iter().find(|(known, _)| *known == cause).expect("all are listed");
        Self { speaker_id: speaker.as_str().into(), cause: cause.into(), erase_time: Some(erased_at.into()) }
    }
}
