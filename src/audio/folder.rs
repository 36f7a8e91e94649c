//! Finds the audio files in a folder.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::conversion::Foreign;
use super::layout::Layout;

/// Those of files that have a header.
const EXTENSIONS: [&str; 19] = [
    "wav", "wav49", "flac", "mp3", "ogg", "oga", "opus", "webm", "weba", "mka", "m4a", "mp4", "aac", "aif", "aiff",
    "aifc", "au", "snd", "sph",
];

/// It is in lower case, and is empty where there is none.
pub(super) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// Whether the file is named as one of the formats that are read.
pub fn has_audio_extension(path: &Path) -> bool {
    let extension = extension(path);
    EXTENSIONS.contains(&extension.as_str()) || Layout::of_headerless(&extension).is_some()
}

/// Whether the file is named as audio of any format, also one that is not read.
pub fn may_be_audio(path: &Path) -> bool {
    has_audio_extension(path) || Foreign::by_extension(path).is_some()
}

/// The [`visible_files`] that have an audio extension.
pub fn audio_files(folder: &Path, root: Option<&Path>) -> std::io::Result<Vec<PathBuf>> {
    Ok(visible_files(folder, root)?.into_iter().filter(|path| has_audio_extension(path)).collect())
}

/// The files at any depth, in name order. Hidden ones, such as macOS's `._` twins, are passed over.
/// With a canonical `root`, a link that leads out of it is an error.
pub fn visible_files(folder: &Path, root: Option<&Path>) -> std::io::Result<Vec<PathBuf>> {
    let is_visible = |entry: &DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    let mut files = Vec::new();
    for entry in WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_visible) {
        let entry = entry?;
        if let Some(root) = root.filter(|_| entry.depth() == 0 || entry.path_is_symlink())
            && !entry.path().canonicalize()?.starts_with(root)
        {
            let problem = format!("{} leads out of the corpus root", entry.path().display());
            return Err(std::io::Error::new(ErrorKind::PermissionDenied, problem));
        }
        if entry.file_type().is_file() {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}
