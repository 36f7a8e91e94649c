//! How the times to start a call and to search for a listed voice, and a daemon's memory, change with the number of stored speakers.
//!
//! Usage: `cargo bench --bench speakers -- COUNT[=URL]...`. Each count fills a store of its own: the empty
//! PostgreSQL database at `URL`, or SQLite in a temporary folder. Calls go to their verifiers in turn, so that
//! the machine's load falls on all alike. Every speaker has the same audio.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::Context;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use tempfile::TempDir;
use tonic::transport::{Channel, Endpoint};
use voicegate::audio::{AudioFormat, VOICES, built_in_samples, read_samples};
use voicegate::bundle::BundleFile;
use voicegate::enrolment::voiceprint;
use voicegate::features::{KeptSpeech, foreground_mask};
use voicegate::ids::FraudsterId;
use voicegate::server::api::trainer_client::TrainerClient;
use voicegate::server::api::verifier_client::VerifierClient;
use voicegate::server::api::{self, verify_request::Input};
use voicegate::store::{Change, KeySource, Location, NewSpeech, SpeakerSpeech, Store, new_key_text};

const CALLS: usize = 2000;

struct Deployment {
    speakers: usize,
    verifier: Child,
    _folder: TempDir,
}

impl Drop for Deployment {
    fn drop(&mut self) {
        let _ = self.verifier.kill().and_then(|()| self.verifier.wait());
    }
}

impl Deployment {
    async fn new(speakers: usize, url: Option<&str>) -> anyhow::Result<Self> {
        let (folder, key) = (tempfile::tempdir()?, new_key_text());
        let location = match url {
            Some(url) => Location::Postgres { url: url.into(), key: KeySource::Text(key.clone()) },
            None => Location::Embedded { folder: folder.path().into(), key: Some(KeySource::Text(key.clone())) },
        };
        fill(&Store::open(&location, Duration::MAX).await?, speakers).await?;
        let verifier = Command::new(env!("CARGO_BIN_EXE_voicegate"))
            .args(["serve", "--listen", "127.0.0.1:0"])
            .envs([("VOICEGATE_KEY", key.as_str()), ("RUST_LOG", "voicegate::cli=info")])
            .envs(url.map(|url| ("VOICEGATE_DATABASE", url)))
            .env("VOICEGATE_DATA", folder.path())
            .stderr(Stdio::piped())
            .spawn()?;
        Ok(Self { speakers, verifier, _folder: folder })
    }

    async fn connect(&mut self) -> anyhow::Result<Channel> {
        let line =
            BufReader::new(self.verifier.stderr.as_mut().context("no log")?).lines().next().context("no log")??;
        let address = serde_json::from_str::<serde_json::Value>(&line).context(line)?["grpc"].take();
        Ok(Endpoint::from_shared(format!("http://{}", address.as_str().context("no address")?))?.connect().await?)
    }

    fn memory(&self) -> anyhow::Result<String> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.verifier.id()))?;
        Ok(status.lines().find_map(|line| line.strip_prefix("VmRSS:")).context("no VmRSS")?.trim().into())
    }
}

async fn fill(store: &Store, speakers: usize) -> anyhow::Result<()> {
    let bundle = BundleFile::starter();
    store.offer_starter(&bundle, &[]).await?;
    let audio = read_samples(&Path::new(env!("CARGO_MANIFEST_DIR")).join("assets/voices/june-1.ogg"), usize::MAX)?;
    let speech =
        SpeakerSpeech { recordings: vec![KeptSpeech::new(&audio, &foreground_mask(&audio))], from_enrolment: 1 };
    let voiceprint = voiceprint(&bundle.engine, &speech.recordings)?;
    for speaker in 0..speakers {
        let permit = store.permit(speaker.to_string().parse()?, Change::New).await?;
        let (fingerprint, bundle) = (&Default::default(), bundle.version());
        store
            .enrol(
                &permit,
                NewSpeech {
                    speech: &speech,
                    fingerprint,
                    bundle,
                    voiceprint: &voiceprint,
                    consent_at: None,
                    confirmation: None,
                    same_voice: None,
                },
            )
            .await?;
    }
    let (entry, other): (FraudsterId, _) = ("sought".parse()?, built_in_samples(VOICES[0].enrolment));
    let other = [KeptSpeech::new(&other, &foreground_mask(&other))];
    store
        .add_listed(&entry, None, &other, bundle.version(), &voicegate::enrolment::voiceprint(&bundle.engine, &other)?)
        .await?;
    let kept: usize = speech.recordings.iter().map(|kept| kept.mu_law().len() + kept.is_speech().len()).sum();
    let built = postcard::to_vec(&voiceprint)?.len();
    println!("stored {speakers} × ({kept} bytes for {} frames + {built} of voiceprint)", speech.recordings[0].frames());
    Ok(())
}

/// From sending `start` to getting `started`.
async fn start_call(channel: &Channel, speaker: usize) -> anyhow::Result<Duration> {
    let format = Some(AudioFormat::DECODED.into());
    let input = Some(Input::Start(api::Start { speaker_id: speaker.to_string(), format, ..Default::default() }));
    let ((sender, requests), began) = (tokio::sync::mpsc::channel(1), Instant::now());
    sender.send(api::VerifyRequest { input }).await?;
    let mut events = VerifierClient::new(channel.clone())
        .verify(tokio_stream::wrappers::ReceiverStream::new(requests))
        .await?
        .into_inner();
    events.message().await?;
    let taken = began.elapsed();
    drop(sender);
    while events.message().await?.is_some() {}
    Ok(taken)
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let mut runs = Vec::new();
    for argument in std::env::args().skip(1).filter(|argument| argument != "--bench") {
        let (count, url) = argument.split_once('=').map_or((&*argument, None), |(count, url)| (count, Some(url)));
        let mut deployment = Deployment::new(count.parse()?, url).await?;
        runs.push((deployment.connect().await?, deployment, Vec::new()));
    }
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    for _ in 0..CALLS {
        for (client, deployment, times) in &mut runs {
            times.push(start_call(client, rng.random_range(0..deployment.speakers)).await?);
        }
    }
    for (channel, deployment, times) in &mut runs {
        times.sort();
        let (median, slow, memory) = (times[CALLS / 2], times[CALLS * 99 / 100], deployment.memory()?);
        println!("{} speakers: median {median:.2?} and p99 {slow:.2?} to start a call, {memory}", deployment.speakers);
        let (request, began) = (api::SearchWatchlistRequest { fraudster_id: "sought".into() }, Instant::now());
        let searched = TrainerClient::new(channel.clone()).search_watchlist(request).await?.into_inner().searched_count;
        println!("{:.2?} to search {searched} speakers, {}", began.elapsed(), deployment.memory()?);
    }
    Ok(())
}
