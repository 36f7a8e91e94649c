//! Ids and names that hold characters which a reader cannot see.

use crate::support::deployment::Deployment;
use crate::support::process::{run, voicegate};
use crate::support::sounds::voice_path;

#[tokio::test]
async fn a_new_id_may_not_hide_a_character_but_a_stored_one_still_works() {
    let deployment = Deployment::embedded();
    let served = deployment.serve(&[]);
    for id in ["a\u{200b}da", "\u{202e}ada"] {
        let file = "assets/voices/allison-1.ogg";
        for words in [
            "enroll ID FILE",
            "watchlist add ID FILE",
            "speakers opt-out ID",
            "calls register ID",
            "verify ada FILE --call-id ID",
        ] {
            served.run(&words.replace("ID", id).replace("FILE", file)).assert_error("which is invisible");
        }
        run(&mut deployment.command(&["keys", "create", id, "--role", "admin"])).assert_error("which is invisible");
    }
    served.object("enroll علی\u{200c}رضا assets/voices/allison-1.ogg");

    deployment.execute("INSERT INTO erasures VALUES ('a\u{200b}da', 'expired', 1, NULL, NULL)").await;
    let ran = served.run("enroll a\u{200b}da assets/voices/carlo-1.ogg").succeeded();
    assert!(ran.stdout.contains(r"a\u200bda") && ran.objects()[0]["speaker_id"] == "a\u{200b}da", "{}", ran.stdout);
}

#[test]
fn a_folders_name_cannot_forge_a_result() {
    let deployment = Deployment::embedded();
    let (served, archive) = (deployment.serve(&[]), deployment.path().join("archive"));
    let forged = archive.join("x\nenrolled ceo\u{1b}[2K");
    std::fs::create_dir_all(&forged).unwrap();
    std::fs::copy(voice_path("carlo-1"), forged.join("call.ogg")).unwrap();
    let client = |words: &[&str], path| run(voicegate().args(words).arg(path).args(["--server", &served.url]));

    let printed = client(&["speakers", "import"], &archive).stdout;
    assert!(
        printed.starts_with(r"refused x\u000aenrolled ceo\u001b[2K: ") && printed.lines().count() == 2,
        "{printed}"
    );
    let error = client(&["enroll", "ada"], &forged.join("missing.wav")).stderr;
    assert!(!error.contains("\nenrolled") && !error.contains('\u{1b}'), "{error}");
}
