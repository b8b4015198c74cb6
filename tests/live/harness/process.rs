//! A program that runs beside a test, and never outlives it.

use std::fs::{File, read_to_string};
use std::process::{Child, Command, Stdio};

use support::{Run, Scratch};

use super::wait_for;

pub struct Process {
    child: Child,
    output: Scratch,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let output = Scratch::default();
        let [stdout, stderr] = ["out", "err"].map(|name| File::create(output.path(name)).unwrap());
        let child = command.stdin(Stdio::null()).stdout(stdout).stderr(stderr).spawn();
        let child = child.unwrap_or_else(|error| panic!("{command:?}: {error}"));
        Self { child, output }
    }

    pub fn stdout(&self) -> String {
        read_to_string(self.output.path("out")).unwrap()
    }

    pub fn log(&self) -> String {
        read_to_string(self.output.path("err")).unwrap()
    }

    /// Waits for a line of the log with this phrase, and gives the rest of that line.
    #[track_caller]
    pub fn logs(&mut self, phrase: &str) -> String {
        wait_for(phrase, || {
            let ended = self.child.try_wait().unwrap();
            let log = self.log();
            let rest = log.split_once(phrase).and_then(|(_, rest)| rest.split_once('\n'));
            assert!(rest.is_some() || ended.is_none(), "it ended without logging {phrase:?}");
            Some(rest?.0.to_owned())
        })
    }

    /// Where kubetrial listens.
    #[track_caller]
    pub fn url(&mut self) -> String {
        self.logs("listening on ")
    }

    pub fn signal(&self, name: &str) {
        signal(self.child.id(), name);
    }

    /// Sends SIGTERM and waits for the end.
    pub fn terminate(self) -> Run {
        self.signal("TERM");
        self.finish()
    }

    pub fn finish(mut self) -> Run {
        let status = wait_for("the process to end", || self.child.try_wait().unwrap());
        Run { status: status.code(), stdout: self.stdout(), stderr: self.log() }
    }

    pub fn resident_kibibytes(&self) -> u64 {
        let pid = self.child.id().to_string();
        let ps = Command::new("ps").args(["-o", "rss=", "-p", &pid]).output().unwrap();
        Run::from(ps).exits(0).stdout.trim().parse().unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!("--- a log ends:\n{}", lines[lines.len().saturating_sub(15)..].join("\n"));
        }
    }
}

pub(super) fn signal(pid: u32, name: &str) {
    let kill = Command::new("sh").args(["-c", &format!("kill -s {name} {pid}")]).output();
    Run::from(kill.unwrap()).exits(0);
}
