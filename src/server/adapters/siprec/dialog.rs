//! One recording session, from its INVITE to its BYE.

use std::sync::Arc;
use std::time::Duration;

use rsipstack::dialog::DialogId;
use rsipstack::dialog::dialog::{DialogState, DialogStateReceiver};
use rsipstack::dialog::dialog_layer::DialogLayer;
use rsipstack::dialog::invite_dialog::InviteDialog;
use rsipstack::sip::{Header, Method, Request, StatusCode, Uri};
use rsipstack::transaction::transaction::Transaction;
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::SiprecSettings;
use super::body::Body;
use super::media::Media;
use super::server::Server;
use crate::audio::SAMPLE_RATE;
use crate::server::adapters::adapter::Settings;
use crate::server::adapters::parameters::Parameters;
use crate::server::adapters::phone_call::{Feed, attend, mono, run_fed};
use crate::server::api::Encoding;
use crate::server::error::{ServerError, invalid};

pub const ALLOWED: &str = "INVITE, ACK, CANCEL, BYE, UPDATE, OPTIONS";
const BYE_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Dialog {
    server: Arc<Server>,
    sip: InviteDialog,
    changes: DialogStateReceiver,
    contact: Uri,
}

impl Dialog {
    pub fn new(server: Arc<Server>, layer: &DialogLayer, invite: &Transaction) -> Option<Self> {
        let ((sender, changes), contact) =
            (layer.new_dialog_state_channel(), Uri::from(invite.connection.as_ref()?.get_addr()));
        let sip = layer.get_or_create_server_invite(invite, sender, None, Some(contact.clone())).ok()?;
        Some(Self { server, sip, changes, contact })
    }

    pub fn id(&self) -> DialogId {
        self.sip.id()
    }

    pub async fn run(self, invite: Transaction, mut later: mpsc::Receiver<Transaction>) -> DialogId {
        let (id, mut sip, ended) = (self.id(), self.sip.clone(), CancellationToken::new());
        // Requests are taken one at a time, so that none overtakes the ACK of the one before.
        let requests = async {
            let mut next = Some(invite);
            while let Some(mut request) = next {
                let _ = sip.handle(&mut request).await;
                next = ended.run_until_cancelled(later.recv()).await.flatten();
            }
        };
        let call = async {
            attend(SiprecSettings::NAME, self.answer()).await;
            ended.cancel();
        };
        tokio::join!(requests, call);
        id
    }

    async fn answer(mut self) -> Result<(), ServerError> {
        let (server, invite) = (Arc::clone(&self.server), self.sip.initial_request());
        let calls = &server.host.calls;
        let mut media = Media::new(Arc::clone(&server));
        let (parameters, checked) = self.parameters(&invite);
        let answer = async {
            checked.and(calls.check_room())?;
            media.negotiate(&body(&invite)).await
        }
        .await;
        let sip_call_id = self.id().call_id;
        let connecting = parameters.connect(calls, &sip_call_id, answer);
        let (call, answer) = connecting.await.inspect_err(|error| {
            let _ = self.sip.reject(Some(status_for(error)), Some(reason_for(error)));
        })?;
        let _ = self.sip.accept(Some(self.headers(true)), Some(answer));

        let format = mono(Encoding::Float32, SAMPLE_RATE);
        let ending = run_fed(calls, SiprecSettings::NAME, call, format, |feed| self.follow(media, feed)).await;
        drop(self.changes);
        let _ = timeout(BYE_TIMEOUT, self.sip.bye_with_headers(ending.as_ref().err().map(reason_header))).await;
        ending
    }

    /// Fails if a header is repeated with another value, since one may be the caller's own, which a proxy has passed on.
    fn parameters(&self, invite: &Request) -> (Parameters, Result<(), ServerError>) {
        let (mut parameters, mut checked) = (self.server.settings.options.clone(), Ok(()));
        for (parameter, header) in &self.server.settings.headers {
            let mut values = values(invite, header);
            match values.next() {
                Some(first) if values.all(|other| other == first) => {
                    _ = parameters.0.insert((*parameter).into(), first.into())
                }
                Some(_) => checked = Err(invalid(parameter)(format!("the INVITE has {header} headers that differ"))),
                None => {}
            }
        }
        (parameters, checked)
    }

    fn headers(&self, has_sdp: bool) -> Vec<Header> {
        let contact = Header::Contact(format!("<{}>;+sip.srs", self.contact).into());
        let content_type = has_sdp.then(|| Header::ContentType("application/sdp".into()));
        [contact, Header::Allow(ALLOWED.into())].into_iter().chain(content_type).collect()
    }

    /// Feeds the call, and answers the peer's requests, until the peer ends the session.
    async fn follow(&mut self, mut media: Media, feed: Feed) -> Result<(), ServerError> {
        loop {
            let change = tokio::select! {
                change = self.changes.recv() => change,
                audio = media.next() => {
                    feed.send(audio?).await;
                    continue;
                }
            };
            match change {
                Some(DialogState::Updated(_, request, reply)) => {
                    feed.send(media.take_rest()?).await;
                    let body = body(&request);
                    let answer = media.negotiate(&body).await;
                    // An INVITE with no offer asks for one, and gets the session as it stands.
                    let has_sdp = body.sdp.is_some() || request.method == Method::Invite;
                    let _ = match &answer {
                        Ok(sdp) => {
                            reply
                                .respond(StatusCode::OK, Some(self.headers(has_sdp)), has_sdp.then(|| sdp.clone()))
                                .await
                        }
                        Err(error) => reply.respond(status_for(error), Some(reason_header(error)), None).await,
                    };
                    answer?;
                }
                Some(DialogState::Options(_, _, reply) | DialogState::Info(_, _, reply)) => {
                    let _ = reply.reply(StatusCode::OK).await;
                }
                Some(DialogState::Terminated(..)) | None => {
                    feed.send(media.take_rest()?).await;
                    return Ok(());
                }
                Some(_) => {}
            }
        }
    }
}

fn values<'a>(request: &'a Request, name: &str) -> impl Iterator<Item = &'a str> {
    request.headers.iter().filter(|header| header.name().eq_ignore_ascii_case(name)).map(|header| header.value().trim())
}

/// The extensions that the request requires and that are not spoken here, as the text of an `Unsupported` header.
pub fn unsupported(request: &Request) -> String {
    let required = values(request, "Require").flat_map(|tags| tags.split(',')).map(str::trim);
    required.filter(|tag| !tag.eq_ignore_ascii_case("siprec")).collect::<Vec<_>>().join(", ")
}

fn body(request: &Request) -> Body {
    Body::split(values(request, "Content-Type").next().unwrap_or_default(), &request.body)
}

/// A peer tries its next server after a 503, and does not after a 488.
fn status_for(error: &ServerError) -> StatusCode {
    match error {
        ServerError::Invalid { .. } | ServerError::Audio(_) => StatusCode::NotAcceptableHere,
        _ => StatusCode::ServiceUnavailable,
    }
}

fn reason_header(error: &ServerError) -> Vec<Header> {
    vec![Header::Reason(reason_for(error).into())]
}

/// The `Reason` header of RFC 3326. Debug formatting quotes the text, and escapes line breaks in it.
fn reason_for(error: &ServerError) -> String {
    format!("SIP;cause={};text={:?}", u16::from(status_for(error)), error.to_string())
}
