//! Shows the stages of a long job on standard error.

use indicatif::{ProgressBar, ProgressStyle};

use crate::training::Progress;

/// A bar on a terminal, and a line for each stage elsewhere.
pub struct StageBar(ProgressBar);

impl StageBar {
    pub fn new() -> Self {
        let style =
            ProgressStyle::with_template("{elapsed:>4} {msg:26} {wide_bar} {pos}/{len}").expect("a valid template");
        Self(ProgressBar::new(0).with_style(style))
    }
}

impl Progress for StageBar {
    fn begin(&self, stage: &'static str, steps: usize) {
        if self.0.is_hidden() {
            eprintln!("{:>4.0}s {stage}", self.0.elapsed().as_secs_f32());
        }
        self.0.set_message(stage);
        self.0.set_length(steps as u64);
        self.0.set_position(0);
    }

    fn advance(&self) {
        self.0.inc(1);
    }
}
