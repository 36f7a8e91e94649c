//! Shows the stages of a long job on standard error.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::training::Progress;

/// A bar for a download, on a terminal.
pub fn bytes_bar(name: &str, bytes: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{elapsed:>4} {msg:26} {wide_bar} {decimal_bytes}/{decimal_total_bytes}");
    let bar = ProgressBar::new(bytes as u64).with_style(style.expect("a valid template"));
    bar.with_message(format!("downloading {name}")).with_finish(ProgressFinish::AndClear)
}

/// A bar on a terminal, and a line for each stage elsewhere.
pub struct StageBar(ProgressBar);

impl StageBar {
    pub fn new() -> Self {
        let style =
            ProgressStyle::with_template("{elapsed:>4} {msg:26} {wide_bar} {pos}/{len}").expect("a valid template");
        Self(ProgressBar::new(0).with_style(style))
    }

    /// An empty stage has not begun.
    pub fn show(&self, stage: &str, done: u64, steps: u64) {
        if self.0.is_hidden() && !stage.is_empty() && self.0.message() != stage {
            eprintln!("{:>4.0}s {stage}", self.0.elapsed().as_secs_f32());
        }
        self.0.set_message(stage.to_owned());
        self.0.set_length(steps);
        self.0.set_position(done);
    }

    /// Takes the bar off the terminal while `print` writes.
    pub fn suspend<T>(&self, print: impl FnOnce() -> T) -> T {
        self.0.suspend(print)
    }
}

impl Progress for StageBar {
    fn begin(&self, stage: &'static str, steps: usize) {
        self.show(stage, 0, steps as u64);
    }

    fn advance(&self) {
        self.0.inc(1);
    }
}
