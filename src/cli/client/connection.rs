//! The gRPC client behind the commands.

use std::error::Error;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, anyhow};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::time::timeout;
use tonic::Status;
use tonic::metadata::AsciiMetadataValue;
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity};

use crate::server::api::trainer_client::TrainerClient;
use crate::server::api::verifier_client::VerifierClient;
use crate::server::{CONNECTION_WINDOW_BYTES, NOTE_HEADER, read_secret, read_text};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// The daemon is pinged after this much silence, and given up on if it does not answer in time.
const PING_AFTER: Duration = Duration::from_secs(1);
const PING_TIMEOUT: Duration = Duration::from_secs(8);
/// A proxy answers pings itself, so the wait for a response to begin is bounded too. A verifier's waits only on its store.
const VERIFIER_TIMEOUT: Duration = Duration::from_secs(15);
const TRAINER_TIMEOUT: Duration = Duration::from_secs(900);
/// Two of the daemon's heartbeats, and some slack.
const LONGEST_SILENCE: Duration = Duration::from_secs(40);
const NO_ANSWER: &str = "the daemon does not answer";
const PROXY_ADVICE: &str = "a proxy may limit a stream's size or time: for nginx, set client_max_body_size 0 and a long \
                            grpc_read_timeout";
/// Well under gRPC's usual limit of 4 MiB.
pub const LARGEST_MESSAGE_BYTES: usize = 1 << 20;
const API_KEY_VARIABLE: &str = "VOICEGATE_API_KEY";

type Connection = InterceptedService<Channel, Headers>;
pub type Trainer = TrainerClient<Connection>;
pub type Verifier = VerifierClient<Connection>;

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Reaching the daemon")]
pub struct Server {
    /// The daemon that client commands reach
    #[arg(long = "server", global = true, env = "VOICEGATE_SERVER", default_value = "http://127.0.0.1:50051")]
    url: String,
    /// The file of your API key. The variable VOICEGATE_API_KEY can hold it instead
    #[arg(long, global = true, env = "VOICEGATE_API_KEY_FILE", value_name = "FILE")]
    api_key_file: Option<PathBuf>,
    /// For https, trust this PEM authority and not the system's
    #[arg(long, global = true, env = "VOICEGATE_CA_CERT", value_name = "FILE")]
    ca_cert: Option<PathBuf>,
    /// For mutual TLS, your PEM certificate
    #[arg(long, global = true, env = "VOICEGATE_CLIENT_CERT", value_name = "FILE")]
    client_cert: Option<PathBuf>,
    /// Its PEM private key, where that is in a file of its own
    #[arg(long, global = true, env = "VOICEGATE_CLIENT_KEY", value_name = "FILE")]
    client_key: Option<PathBuf>,
    /// Give up after this long in all. Without it, a command gives up only on a daemon that does not answer
    #[arg(long, global = true, env = "VOICEGATE_TIMEOUT", value_name = "SECONDS", value_parser = parse_timeout)]
    timeout: Option<Duration>,
    /// Why you are doing this, for the audit log
    #[arg(long, global = true, value_name = "TEXT")]
    pub note: Option<String>,
    /// Set for the demo's own daemon, which would refuse the user's API key.
    #[arg(skip)]
    is_keyless: bool,
}

fn parse_timeout(text: &str) -> anyhow::Result<Duration> {
    Some(Duration::try_from_secs_f64(text.parse()?)?).filter(|span| !span.is_zero()).context("it must be over zero")
}

/// What every request carries.
#[derive(Clone)]
pub struct Headers {
    key: Option<AsciiMetadataValue>,
    note: Option<AsciiMetadataValue>,
}

impl Interceptor for Headers {
    fn call(&mut self, mut request: tonic::Request<()>) -> Result<tonic::Request<()>, Status> {
        for (name, value) in [("authorization", &self.key), (NOTE_HEADER, &self.note)] {
            if let Some(value) = value {
                request.metadata_mut().insert(name, value.clone());
            }
        }
        Ok(request)
    }
}

/// Prints as the daemon's own words, without tonic's wrapping.
#[derive(Debug)]
pub struct Refused(pub Status);

impl Error for Refused {}

impl std::fmt::Display for Refused {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let causes = || anyhow::Chain::new(&self.0);
        let is_timeout = |cause: &(dyn Error + 'static)| {
            cause.is::<tonic::TimeoutExpired>() || cause.downcast_ref().is_some_and(hyper::Error::is_timeout)
        };
        match self.0.message() {
            "" if self.0.code() == tonic::Code::Unimplemented => {
                formatter.write_str("the daemon does not run the role that serves this command")
            }
            "" => write!(formatter, "{}", self.0.code()),
            _ if causes().any(is_timeout) => formatter.write_str(NO_ANSWER),
            message if ["status code 413", "status: 413"].iter().any(|words| message.contains(words)) => {
                write!(formatter, "the stream is too large; {PROXY_ADVICE}")
            }
            // A status with a source is a transport error from tonic, whose own message does not help.
            _ if self.0.source().is_some() => {
                let cause = causes().last().expect("it holds the status");
                match causes().filter_map(|cause| cause.downcast_ref()).any(h2::Error::is_reset) {
                    true => write!(formatter, "the stream was cut off ({cause}); {PROXY_ADVICE}"),
                    false => {
                        write!(formatter, "the connection failed ({cause}); if the daemon has TLS, use an https:// URL")
                    }
                }
            }
            message => formatter.write_str(message),
        }
    }
}

pub fn reply<T>(response: Result<tonic::Response<T>, Status>) -> anyhow::Result<T> {
    Ok(response.map_err(Refused)?.into_inner())
}

/// The next message of a stream that has heartbeats.
pub async fn next_watched<T>(stream: &mut tonic::Streaming<T>) -> anyhow::Result<Option<T>> {
    Ok(timeout(LONGEST_SILENCE, stream.message()).await.context(NO_ANSWER)?.map_err(Refused)?)
}

pub fn in_chunks<T>(file: &bytes::Bytes, message: fn(bytes::Bytes) -> T) -> tokio_stream::Iter<std::vec::IntoIter<T>> {
    let messages: Vec<T> = file.chunks(LARGEST_MESSAGE_BYTES).map(|chunk| message(file.slice_ref(chunk))).collect();
    tokio_stream::iter(messages)
}

/// `page` takes a token, and returns items and the next token. Returns how many items there were.
pub async fn for_each_page<T>(
    mut page: impl AsyncFnMut(String) -> anyhow::Result<(Vec<T>, String)>,
    mut each: impl FnMut(T) -> anyhow::Result<()>,
) -> anyhow::Result<usize> {
    let (mut token, mut count) = (String::new(), 0);
    loop {
        let items;
        (items, token) = page(token).await?;
        count += items.len();
        items.into_iter().try_for_each(&mut each)?;
        if token.is_empty() {
            return Ok(count);
        }
    }
}

impl Server {
    pub fn keyless(url: String) -> Self {
        Self { url, is_keyless: true, ..Self::default() }
    }

    /// Runs a command within `--timeout`, if that was given.
    pub async fn in_time<T>(&self, command: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
        let Some(limit) = self.timeout else { return command.await };
        timeout(limit, command).await.map_err(|_| anyhow!("gave up after the timeout of {} s", limit.as_secs_f64()))?
    }

    fn tls(&self) -> anyhow::Result<ClientTlsConfig> {
        let read = |path: &PathBuf| read_text(path).with_context(|| path.display().to_string());
        let tls = match &self.ca_cert {
            Some(path) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(read(path)?)),
            None => ClientTlsConfig::new().with_native_roots(),
        };
        let Some(certificate) = &self.client_cert else { return Ok(tls) };
        Ok(tls.identity(Identity::from_pem(read(certificate)?, read(self.client_key.as_ref().unwrap_or(certificate))?)))
    }

    async fn connect(&self, response_timeout: Duration) -> anyhow::Result<Connection> {
        let url = if self.url.contains("://") { self.url.clone() } else { format!("http://{}", self.url) };
        let endpoint = Endpoint::from_shared(url.clone()).with_context(|| format!("{url} is not a URL"))?;
        let endpoint = if url.starts_with("https:") { endpoint.tls_config(self.tls()?)? } else { endpoint };
        let key = read_secret(self.api_key_file.as_deref(), API_KEY_VARIABLE)?.filter(|_| !self.is_keyless);
        let key = key.map(|key| format!("Bearer {key}").parse()).transpose().context("that is not an API key")?;
        let endpoint = endpoint.initial_connection_window_size(CONNECTION_WINDOW_BYTES).timeout(response_timeout);
        let endpoint = endpoint.http2_keep_alive_interval(PING_AFTER).keep_alive_timeout(PING_TIMEOUT);
        let channel = timeout(CONNECT_TIMEOUT, endpoint.connect()).await.map_err(|_| anyhow!(NO_ANSWER));
        let channel = channel.and_then(|connected| Ok(connected?));
        let channel = channel.map_err(|error| anyhow!("cannot reach a daemon at {url}: {}", error.root_cause()))?;
        let note = self
            .note
            .as_ref()
            .map(|note| utf8_percent_encode(note, NON_ALPHANUMERIC).to_string().parse())
            .transpose()?;
        Ok(InterceptedService::new(channel, Headers { key, note }))
    }

    pub async fn trainer(&self) -> anyhow::Result<Trainer> {
        Ok(TrainerClient::new(self.connect(TRAINER_TIMEOUT).await?))
    }

    pub async fn verifier(&self) -> anyhow::Result<Verifier> {
        Ok(VerifierClient::new(self.connect(VERIFIER_TIMEOUT).await?))
    }
}
