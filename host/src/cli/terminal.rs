//! Standard error: errors, warnings, logs, and progress when it is a terminal.

use std::fmt::{self, Display, Write as _};
use std::io::Write as _;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use anstyle::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressStyle};
use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;

use crate::cluster::Time;
use crate::progress;
use crate::text::Plain;

/// Quick work shows no progress at all.
const QUIET_START: Duration = Duration::from_millis(300);
const REDRAW: Duration = Duration::from_millis(100);

static PROGRESS: Mutex<Progress> = Mutex::new(Progress::Off);

enum Progress {
    Off,
    Waiting(Instant),
    Shown(ProgressBar),
}

fn progress_state() -> MutexGuard<'static, Progress> {
    PROGRESS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// From now on, the latest step of long work shows on a terminal.
pub(super) fn begin_progress() {
    *progress_state() = Progress::Waiting(Instant::now());
}

pub(super) fn end_progress() {
    if let Progress::Shown(spinner) = std::mem::replace(&mut *progress_state(), Progress::Off) {
        spinner.finish_and_clear();
    }
}

fn show_step(doing: String) {
    let mut state = progress_state();
    if matches!(*state, Progress::Waiting(since) if since.elapsed() > QUIET_START) {
        let style = ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}");
        let spinner = ProgressBar::new_spinner().with_style(style.expect("the template is valid"));
        spinner.enable_steady_tick(REDRAW);
        *state = Progress::Shown(spinner);
    }
    if let Progress::Shown(spinner) = &*state {
        spinner.set_message(doing);
    }
}

/// Only the indented `help:` of an error may start a line, so no text can pass for another message.
fn say(label: impl Display, colour: Option<AnsiColor>, message: &str) {
    let style = colour.map_or(Style::new().dimmed(), |colour| colour.on_default().bold());
    let lines: Vec<_> = message.split("\n  ").map(|line| Plain(line).to_string()).collect();
    let text = format!("{style}{label}{style:#} {}\n", lines.join("\n  "));
    // There is nowhere left to report a failure to write here.
    let write = || _ = anstream::stderr().write_all(text.as_bytes());
    match &*progress_state() {
        Progress::Shown(spinner) => spinner.suspend(write),
        Progress::Off | Progress::Waiting(_) => write(),
    }
}

pub(super) fn error(error: &anyhow::Error) {
    say("error:", Some(AnsiColor::Red), &format!("{error:#}"));
}

pub(super) fn warn(warning: impl Display) {
    say("warning:", Some(AnsiColor::Yellow), &warning.to_string());
}

/// Shows the library's `tracing` events, and with `-vv` those of its dependencies.
pub(super) fn start_logging(verbose: u8) {
    let own = if verbose == 0 { Level::INFO } else { Level::DEBUG };
    let targets = Targets::new()
        .with_target(progress::TARGET, Level::TRACE)
        .with_target("kubetrial", own)
        .with_default((verbose > 1).then_some(Level::DEBUG));
    tracing_subscriber::registry().with(Lines.with_filter(targets)).init();
}

struct Lines;

impl<S: Subscriber> Layer<S> for Lines {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut text = String::new();
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| match field.name() {
            "message" => text.insert_str(0, &format!("{value:?}")),
            name => _ = write!(text, " {name}={value:?}"),
        });
        match *event.metadata().level() {
            _ if event.metadata().target() == progress::TARGET => show_step(text),
            Level::ERROR => say("error:", Some(AnsiColor::Red), &text),
            Level::WARN => warn(text),
            _ => say(Time::from(SystemTime::now()), None, &text),
        }
    }
}
