//! `voicegate demo`: a real daemon, real voices and a real socket, with nothing to set up.

use std::io::{Cursor, IsTerminal};
use std::time::Duration;

use super::client::{Pace, Recording, Server, enrol};
use super::output::Output;
use super::verify::print_call;
use crate::audio::AudioFile;
use crate::server::{Config, Daemon, api};

const ENROLMENT: &[u8] = include_bytes!("../../assets/voices/allison-1.ogg");
const GENUINE: &[u8] = include_bytes!("../../assets/voices/allison-2.ogg");
const IMPOSTOR: &[u8] = include_bytes!("../../assets/voices/carlo-2.ogg");

const SPEAKER: &str = "allison";
const CREDIT: &str = "Voices: Allison Smith (CC BY-SA 3.0) and Carlo Flora (CC BY 3.0), from the Asterisk core sounds.";

fn recording(bytes: &'static [u8]) -> anyhow::Result<Recording> {
    Ok(Recording { name: "a demo voice".into(), audio: AudioFile::new(Cursor::new(bytes), None)? })
}

pub async fn run(output: Output) -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    let daemon = Daemon::start(Config::local(folder.path().into())).await?;
    let server = Server::new(daemon.url());
    let narrate = |text: &str| if output.json { Ok(()) } else { output.print((), text) };

    narrate(&format!("A throwaway daemon is listening at {}.\n", daemon.url()))?;
    let start = api::EnrollStart { speaker_id: SPEAKER.into(), ..Default::default() };
    output.enrolled(enrol(server.trainer().await?, start, std::iter::once(recording(ENROLMENT))).await?)?;

    // Slow enough for a person to watch.
    let pace = Pace { chunk: Duration::from_millis(20), speed: std::io::stdout().is_terminal().then_some(2) };
    for (call_id, story, voice) in [
        ("genuine", "Allison calls, and says other words than she enrolled with.", GENUINE),
        ("impostor", "Carlo calls, and claims to be Allison.", IMPOSTOR),
    ] {
        narrate(&format!("\n{story}"))?;
        let start = api::Start { call_id: call_id.into(), speaker_id: SPEAKER.into(), ..Default::default() };
        print_call(&server, start, recording(voice)?, pace, output).await?;
    }
    daemon.stop().await;
    narrate(&format!("\n{CREDIT}"))
}
