use std::path::Path;
use std::sync::Arc;

use voicegate::bundle::BundleFile;

use crate::support::last_score;
use crate::support::process::{Ran, run, voicegate};
use crate::support::sounds::{voice, write_corpus, write_wav};

fn train(folder: &Path, flags: &str, threads: &str) -> Ran {
    let mut command = voicegate();
    command.current_dir(folder).env("RAYON_NUM_THREADS", threads);
    run(command.args(["train", "corpus", "--out", "bundle", "--mixtures", "16"]).args(flags.split(' ')))
}

#[track_caller]
fn assert_tells_voices_apart(path: &Path) {
    let bundle = Arc::new(BundleFile::read(path).unwrap());
    let score = |caller: &str| last_score(&bundle, "june-1", caller);
    assert!(score("june-2") > score("allison-2") + 1.0, "{} against {}", score("june-2"), score("allison-2"));
}

#[test]
fn the_same_seed_gives_the_same_bundle_on_any_number_of_threads() {
    let folder = tempfile::tempdir().unwrap();
    write_corpus(&folder.path().join("corpus"), 6, 5);
    let models = |flags, threads| {
        train(folder.path(), flags, threads).succeeded();
        let mut bundle = (*BundleFile::read(&folder.path().join("bundle")).unwrap()).clone();
        bundle.provenance.seed = 0;
        BundleFile::encode(&bundle)
    };
    let first = models("--seed 5", "2");
    assert_tells_voices_apart(&folder.path().join("bundle"));
    assert!(first == models("--seed 5", "3"));
    assert!(first != models("--seed 6", "2"));
}

#[test]
fn both_of_the_papers_set_ups_train() {
    let folder = tempfile::tempdir().unwrap();
    write_corpus(&folder.path().join("corpus"), 6, 5);
    for flags in ["--recipe paper-map", "--recipe paper-separate"] {
        train(folder.path(), flags, "2").succeeded();
        assert_tells_voices_apart(&folder.path().join("bundle"));
    }
}

#[test]
fn a_corpus_that_is_too_small_or_damaged_says_so_and_writes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    write_corpus(&folder.path().join("corpus"), 1, 5);
    train(folder.path(), "--seed 0", "2").assert_error("a folder each for 22 speakers");
    std::fs::write(folder.path().join("corpus/june 0/3.wav"), "").unwrap();
    train(folder.path(), "--seed 0", "2").assert_error("3.wav");
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[test]
fn the_rate_is_held_for_each_real_condition_that_is_given() {
    let folder = tempfile::tempdir().unwrap();
    write_corpus(&folder.path().join("corpus"), 6, 5);
    write_wav(&folder.path().join("copies/landline/nobody/1.wav"), &[&voice("june-1")]);
    train(folder.path(), "--conditions copies", "2").assert_error("landline holds no copy of the corpus");

    write_corpus(&folder.path().join("copies/landline"), 6, 5);
    train(folder.path(), "--conditions copies", "2").succeeded();
    let bundle = BundleFile::read(&folder.path().join("bundle")).unwrap();
    let kinds: Vec<&str> = bundle.decider.thresholds.tails.iter().map(|(kind, _)| kind.as_str()).collect();
    assert!(["recorded landline", "room", "clean"].iter().all(|kind| kinds.contains(kind)), "{kinds:?}");
}
