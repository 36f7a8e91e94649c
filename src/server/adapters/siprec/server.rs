//! Listens for SIP from the peers, and hands each request to its dialog.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::{join_all, ready};
use rsipstack::EndpointBuilder;
use rsipstack::dialog::DialogId;
use rsipstack::dialog::dialog_layer::DialogLayer;
use rsipstack::sip::{Header, Method, StatusCode, Transport};
use rsipstack::transaction::TransactionReceiver;
use rsipstack::transaction::transaction::Transaction;
use rsipstack::transport::tcp::TcpConnection;
use rsipstack::transport::tls::TlsConnection;
use rsipstack::transport::udp::UdpConnection;
use rsipstack::transport::{SipAddr, SipConnection, TransportLayer};
use tokio::net::{TcpStream, UdpSocket};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::dialog::{ALLOWED, Dialog, unsupported};
use super::ports::{Ports, bind_udp};
use super::{Siprec, SiprecSettings};
use crate::server::adapters::adapter::{Endpoint, Host, Settings};
use crate::server::error::ServerError;
use crate::server::http::listener::{HANDSHAKE_TIMEOUT, Listener};
use crate::server::telemetry;

/// A dialog that was refused lives on until the refusal is acknowledged, so there may be more dialogs than calls.
const DIALOGS_PER_CALL: usize = 2;
const QUEUED_REQUESTS: usize = 8;

/// What all dialogs share.
pub struct Server {
    pub settings: Siprec,
    pub host: Host,
    pub ports: Ports,
}

pub fn listen(settings: Siprec, host: Host) -> Result<Endpoint, ServerError> {
    let (tcp, tls) =
        (settings.address.map(Listener::bind).transpose()?, settings.tls_address.map(Listener::bind).transpose()?);
    let bind = |address| bind_udp(address).map_err(|cause| ServerError::Bind { address, cause });
    let udp = tcp.as_ref().map(|tcp| bind(tcp.address)).transpose()?;
    let named = [(SiprecSettings::NAME, &tcp), ("siprec_tls", &tls)];
    let addresses = named.into_iter().filter_map(|(name, listener)| Some((name, listener.as_ref()?.address))).collect();
    let listeners = [(Transport::Tcp, tcp), (Transport::Tls, tls)];
    let listeners = listeners.into_iter().filter_map(|(transport, listener)| Some((transport, listener?))).collect();

    let server = Arc::new(Server { ports: Ports::new(settings.media_ip, settings.ports), settings, host });
    let serve = server.serve(udp, listeners).map(|ended| {
        if let Err(error) = ended {
            tracing::error!(%error, "SIPREC has stopped");
        }
    });
    Ok(Endpoint::Own { addresses, serve: serve.boxed() })
}

impl Server {
    /// Returns once the daemon is draining and the last dialog has ended.
    async fn serve(
        self: Arc<Self>,
        udp: Option<UdpSocket>,
        listeners: Vec<(Transport, Listener)>,
    ) -> anyhow::Result<()> {
        let stopped = CancellationToken::new();
        let _stop = stopped.drop_guard_ref();
        let (transports, server) = (TransportLayer::new(stopped.clone()), Arc::clone(&self));
        transports.set_whitelist(move |ip| ready(server.admits(ip)));
        transports.set_stream_idle_timeout(self.host.calls.config.limits.idle);
        if let Some(socket) = udp {
            let public = SocketAddr::new(self.settings.public_ip, socket.local_addr()?.port());
            let connection = UdpConnection::from_socket(Arc::new(socket), Some(public), Some(stopped.clone())).await?;
            transports.add_transport(connection.into());
        }
        let mut builder = EndpointBuilder::new();
        let endpoint = builder.with_user_agent("Voicegate").with_transport_layer(transports).build();

        // Calls that drain may need a new connection for their BYE, so connections are taken until the end.
        let accepting = join_all(listeners.into_iter().map(|(transport, listener)| {
            let (server, endpoint) = (Arc::clone(&self), Arc::clone(&endpoint.inner));
            listener.accept(stopped.clone(), move |stream| {
                let (server, endpoint) = (Arc::clone(&server), Arc::clone(&endpoint));
                async move {
                    if let Some(connection) = server.connect(stream, transport).await {
                        endpoint.transport_layer.add_connection(connection);
                    }
                }
            })
        }));
        tokio::select! {
            _ = accepting => {}
            () = endpoint.serve() => {}
            () = self.dispatch(DialogLayer::new(Arc::clone(&endpoint.inner)), endpoint.incoming_transactions()?) => {}
        }
        Ok(())
    }

    fn admits(&self, ip: std::net::IpAddr) -> bool {
        let is_peer = self.settings.is_peer(ip);
        if !is_peer {
            telemetry::refused("access");
        }
        is_peer
    }

    async fn connect(&self, stream: TcpStream, transport: Transport) -> Option<SipConnection> {
        let remote = stream.peer_addr().ok().filter(|remote| self.admits(remote.ip()))?;
        let public = SocketAddr::new(self.settings.public_ip, stream.local_addr().ok()?.port());
        let [local, remote] = [public, remote].map(|address| SipAddr::new(transport, address.into()));
        let closed = Some(CancellationToken::new());
        if transport == Transport::Tcp {
            return TcpConnection::from_stream(stream, local, closed).ok().map(Into::into);
        }
        let handshake = timeout(HANDSHAKE_TIMEOUT, self.host.tls.as_ref()?.acceptor().accept(stream)).await.ok()?;
        let stream = handshake.inspect_err(telemetry::handshake_failed).ok()?;
        TlsConnection::from_server_stream(stream, local, remote, closed).await.ok().map(Into::into)
    }

    async fn dispatch(self: &Arc<Self>, layer: DialogLayer, mut requests: TransactionReceiver) {
        let most_dialogs = DIALOGS_PER_CALL * self.host.calls.config.limits.most_calls_ever() as usize;
        let (mut queues, mut dialogs) = (HashMap::<DialogId, mpsc::Sender<Transaction>>::new(), JoinSet::new());
        loop {
            let request = tokio::select! {
                Some(Ok(id)) = dialogs.join_next() => {
                    layer.remove_dialog(&id);
                    queues.remove(&id);
                    continue;
                }
                () = self.host.draining.cancelled(), if dialogs.is_empty() => return,
                Some(request) = requests.recv() => request,
            };
            let unsupported = unsupported(&request.original);
            let (status, mut request) = match (DialogId::try_from(&request), request.original.method) {
                // A BYE does not queue, since it may come in place of the ACK that its dialog is waiting for.
                (Ok(id), Method::Bye) if let Some(mut dialog) = layer.get_dialog(&id) => {
                    let mut request = request;
                    tokio::spawn(async move { timeout(HANDSHAKE_TIMEOUT, dialog.handle(&mut request)).await });
                    continue;
                }
                _ if !unsupported.is_empty() => (StatusCode::BadExtension, request),
                (Ok(id), _) if !id.local_tag.is_empty() => match queues.get(&id) {
                    Some(queue) => match queue.try_send(request) {
                        Ok(()) => continue,
                        Err(refused) => (StatusCode::ServerInternalError, refused.into_inner()),
                    },
                    None => (StatusCode::CallTransactionDoesNotExist, request),
                },
                (Ok(_), Method::Invite) if dialogs.len() >= most_dialogs => (StatusCode::ServiceUnavailable, request),
                (Ok(_), Method::Invite) => match Dialog::new(Arc::clone(self), &layer, &request) {
                    Some(dialog) => {
                        let (queue, later) = mpsc::channel(QUEUED_REQUESTS);
                        queues.insert(dialog.id(), queue);
                        dialogs.spawn(dialog.run(request, later));
                        continue;
                    }
                    None => (StatusCode::BadRequest, request),
                },
                // Peers ask this to learn whether to send their calls here.
                (_, Method::Options) => match self.host.calls.check_room() {
                    Ok(()) => (StatusCode::OK, request),
                    Err(_) => (StatusCode::ServiceUnavailable, request),
                },
                (Err(_), _) => (StatusCode::BadRequest, request),
                _ => (StatusCode::MethodNotAllowed, request),
            };
            let mut headers = vec![Header::Allow(ALLOWED.into())];
            headers.extend((status == StatusCode::BadExtension).then(|| Header::Unsupported(unsupported.into())));
            // A peer that does not read must not hold up the others.
            tokio::spawn(async move { timeout(HANDSHAKE_TIMEOUT, request.reply_with(status, headers, None)).await });
        }
    }
}
