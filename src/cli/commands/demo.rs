//! `voicegate demo`: a real daemon, real voices and a real socket, with nothing to set up.

use std::io::IsTerminal;
use std::time::Duration;

use super::verify::print_call;
use crate::audio::VOICES;
use crate::cli::client::connection::Server;
use crate::cli::client::recording::{Pace, Recording, enrol};
use crate::cli::output::printer::Output;
use crate::server::api::enroll_request::Input;
use crate::server::{Config, Daemon, api};

const SPEAKER: &str = "allison";
const IMPOSTOR: &[u8] = include_bytes!("../../../assets/voices/impostor.ogg");
const CREDIT: &str = "Voices: Allison Smith (CC BY-SA 3.0) and Carlo Flora (CC BY 3.0), from the Asterisk core sounds.";

pub async fn run(output: Output) -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    let daemon = Daemon::start(Config::local(folder.path().into())).await?;
    let (server, [allison, ..]) = (Server::keyless(daemon.url()), &VOICES);
    let narrate = |text: &str| if output.json { Ok(()) } else { output.print_lines((), text) };

    narrate(&format!("A throwaway daemon is listening at {}.\n", daemon.url()))?;
    let start = vec![Input::Start(api::EnrollStart { speaker_id: SPEAKER.into(), ..Default::default() })];
    let recordings = std::iter::once(Recording::built_in(allison.enrolment));
    output.enrolled(enrol(server.trainer().await?, start, api::Commit::default(), recordings).await?)?;

    // Slow enough for a person to watch.
    let pace = Pace { chunk: Duration::from_millis(20), speed: std::io::stdout().is_terminal().then_some(2) };
    for (call_id, story, voice) in [
        ("genuine", "Allison calls, and says other words than she enrolled with.", allison.call),
        ("impostor", "Someone else calls, and claims to be Allison.", IMPOSTOR),
    ] {
        narrate(&format!("\n{story}"))?;
        let start = api::Start { call_id: call_id.into(), speaker_id: SPEAKER.into(), ..Default::default() };
        print_call(&server, start, Recording::built_in(voice)?, pace, output).await?;
    }
    daemon.stop().await;
    narrate(&format!("\n{CREDIT}"))
}
