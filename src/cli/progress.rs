//! Progress on standard error, drawn only where that is a terminal.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

fn styled(bar: ProgressBar, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    bar.with_style(style).with_finish(ProgressFinish::AndClear)
}

/// A spinner with a count, for work of unknown length.
pub(super) fn counter(unit: &'static str) -> ProgressBar {
    styled(ProgressBar::no_length(), "{spinner} {human_pos} {msg} in {elapsed}").with_message(unit)
}

pub(super) fn bar(length: u64, unit: &'static str) -> ProgressBar {
    styled(ProgressBar::new(length), "{wide_bar} {human_pos}/{human_len} {msg}, {eta} left")
        .with_message(unit)
}
