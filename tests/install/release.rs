//! A new user's first minutes, outside the checkout: install, run a trial and a drain, write a plugin.
//!
//! Compiling wasmtime takes minutes, so installs reuse the workspace's release build, and all
//! generated projects share one debug build.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use support::{Run, Scratch, assert_says, copy_checkout, repository, target_folder};

use crate::run;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Alone, the crate has other features than in the workspace, so an install compiles these anew.
/// Optimising them would take minutes.
const UNOPTIMISED: [&str; 8] =
    ["kube-client", "kubetrial", "oci-client", "reqwest", "rustls", "ureq", "wasmtime", "zip"];

#[test]
fn from_a_git_url() {
    let (copy, commit) = commit_working_tree();
    let url = format!("file://{}", copy.display());
    let user = User::install(&["--git", &url, "kubetrial", "--config", &keyed_by(&commit)]);
    user.runs_trials_and_a_drain();

    user.kubetrial("", &["new", "by-git", "--git", &url]).exits(0);
    // Newer versions of the dependencies would have to be compiled afresh.
    fs::copy(repository("Cargo.lock"), user.home.path("by-git/Cargo.lock")).unwrap();
    user.tests_and_tries("by-git", "ByGit", "shop/web-0");

    // The binary names the checkout that it was built from.
    let made = user.kubetrial("", &["new", "by-path", "--kind", "scheduler"]).exits(0);
    assert_says(made.stdout, &format!("/{}", &commit[..7]));
    user.tests_and_tries("by-path", "ByPath", "shop/web");
    user.writes_go();
}

#[test]
fn from_the_packaged_crates() {
    run(Command::new(repository("tools/package")).env("CARGO_TARGET_DIR", target_folder()))
        .exits(0);
    let unpacked = Scratch::default();
    for name in ["kubetrial", "kubetrial-guest"] {
        let archive = target_folder().join(format!("package/{name}-{VERSION}.crate"));
        // With the archive's fixed times, cargo would take an earlier build for up to date.
        run(Command::new("tar").arg("-xmf").arg(archive).current_dir(unpacked.path(""))).exits(0);
    }
    let user = User::install(&["--path", &unpacked.path(&format!("kubetrial-{VERSION}"))]);
    user.runs_trials_and_a_drain();

    user.kubetrial("", &["new", "keep-room", "--kind", "scheduler"]).exits(0);
    user.tests_and_tries("keep-room", "KeepRoom", "shop/web");
    user.kubetrial("", &["new", "crashers"]).exits(0);
    user.tests_and_tries("crashers", "Crashers", "shop/web-0");
    user.writes_go();

    let code = fs::read_to_string(user.home.path("crashers/src/lib.rs")).unwrap();
    let slip = r#"handle.log(LogLevel::Info, "about to slip"); assert!(nodes.is_empty(), "a slip"); for pod in"#;
    user.home.write("crashers/src/lib.rs", code.replace("for pod in", slip));
    let failed = user.cargo_test("crashers").exits(101).stdout;
    assert_says(&failed, "about to slip");
    assert_says(&failed, "a slip");
}

/// A repository of the tracked files as they are now, committed or not, and its commit.
fn commit_working_tree() -> (PathBuf, String) {
    let copy = target_folder().join("install-tests/repository");
    _ = fs::remove_dir_all(&copy);
    fs::create_dir_all(&copy).unwrap();
    copy_checkout(&copy);
    let script = "git init --quiet && git add --all --force
        git -c user.name=test -c user.email=test@example.com commit --quiet --no-gpg-sign -m copy
        git rev-parse HEAD";
    let mut shell = Command::new("sh");
    shell.args(["-ec", script]).current_dir(&copy);
    // The same files give the same commit, which cargo need not build again.
    let made = run(shell.envs(
        ["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"].map(|name| (name, "2026-01-01T00:00:00Z")),
    ))
    .exits(0);
    (copy, made.stdout.trim().into())
}

/// Cargo takes its git checkouts never to change, so one commit's build would pass for the next's.
/// It keeps a workspace's builds apart by the wrapper's path, and shares their dependencies.
fn keyed_by(commit: &str) -> String {
    let wrapper = target_folder().join(format!("install-tests/rustc-{commit}"));
    fs::write(&wrapper, "#!/bin/sh\nexec \"$@\"\n").unwrap();
    fs::set_permissions(&wrapper, fs::Permissions::from_mode(0o755)).unwrap();
    format!("build.rustc-workspace-wrapper='{}'", wrapper.display())
}

struct User {
    home: Scratch,
    programs: Scratch,
}

impl User {
    fn install(source: &[&str]) -> Self {
        let user = Self { home: Scratch::default(), programs: Scratch::default() };
        let mut install = user.command(env!("CARGO"), "");
        install.args(["install", "--locked", "--root", &user.programs.path("")]).args(source);
        install.args(["--target-dir", &user.programs.path("target")]);
        // For the workspace's profiles, which a packaged crate lacks.
        install.arg("--config").arg(repository("Cargo.toml"));
        for package in UNOPTIMISED {
            install.args(["--config", &format!("profile.release.package.{package}.opt-level=0")]);
        }
        run(install.env("CARGO_BUILD_BUILD_DIR", target_folder())).exits(0);
        user
    }

    fn command(&self, program: impl AsRef<Path>, folder: &str) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(self.home.path(folder)).env_remove("CARGO_TARGET_DIR");
        // ring's build script watches what cargo tells this test of its package. Passed on, that
        // would rebuild every crate above ring, now and in the next run.
        let is_of_package = |name: &str| {
            name == "OUT_DIR"
                || name.starts_with("CARGO_PKG_")
                || name.starts_with("CARGO_MANIFEST_")
        };
        for (name, _) in env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_of_package))
        {
            command.env_remove(name);
        }
        command.env("KUBETRIAL_CACHE_DIR", self.programs.path("cache"));
        command.env("KUBECONFIG", self.programs.path("no-kubeconfig"));
        command
    }

    fn kubetrial(&self, folder: &str, args: &[&str]) -> Run {
        run(self.command(self.programs.path("bin/kubetrial"), folder).args(args))
    }

    fn runs_trials_and_a_drain(&self) {
        assert_says(self.kubetrial("", &["demo"]).exits(0).stdout, "eviction-loop");

        let link = self.programs.path("bin/kubectl-trial");
        std::os::unix::fs::symlink("kubetrial", &link).unwrap();
        let mut trial = self.command(link, "");
        trial
            .args([&support::guest("restarts"), "-o", "json", "--cluster"])
            .arg(repository(crate::CLUSTER));
        assert_eq!(crate::evicted(&run(&mut trial).exits(0).json()["rounds"][0]), ["shop/web-0"]);

        let sample = repository("examples/cluster.yaml").display().to_string();
        let drain = ["drain", "node-a1", "--surge", "1", "--cluster", &sample, "-o", "json"];
        let report = self.kubetrial("", &drain).exits(0).json();
        assert_eq!(report["steps"][0]["status"], "done", "{report:#}");
        assert_says(&report["events"], "evicted");
        assert_eq!(fs::read_dir(self.home.path("")).unwrap().count(), 0, "files were left behind");
    }

    fn cargo_test(&self, project: &str) -> Run {
        // The install has built the bundled plugins there.
        let mut test = self.command(env!("CARGO"), project);
        test.envs([("CARGO_PROFILE_DEV_DEBUG", "false"), ("CARGO_INCREMENTAL", "0")]);
        run(test.arg("test").env("CARGO_BUILD_BUILD_DIR", target_folder()))
    }

    /// The binary carries the Go SDK, however it was installed.
    fn writes_go(&self) {
        self.kubetrial("", &["new", "in-go", "--lang", "go"]).exits(0);
        self.follows_the_steps("in-go", "InGo", "shop/web-0");
    }

    fn tests_and_tries(&self, project: &str, plugin: &str, pod: &str) {
        let tests = self.cargo_test(project).exits(0);
        assert_says(tests.stdout, "2 passed");
        assert!(!tests.stderr.contains(&format!("`{project}` (")), "warnings:\n{}", tests.stderr);
        self.follows_the_steps(project, plugin, pod);
    }

    /// Those that `kubetrial new` prints.
    fn follows_the_steps(&self, project: &str, plugin: &str, pod: &str) {
        let mut build = self.command(self.programs.path("bin/kubetrial"), project);
        run(build.arg("build").env("CARGO_BUILD_BUILD_DIR", target_folder())).exits(0);
        assert_says(self.kubetrial(project, &["test", "tests"]).exits(0).stdout, "2 passed");
        let trial = self.kubetrial(
            project,
            &["trial", "plugin.wasm", "--cluster", "cluster.yaml", "-o", "json"],
        );
        let report = trial.exits(0).json();
        assert_eq!(report["verdict"], "pass", "{report:#}");
        assert_says(&report, plugin);
        assert_says(&report, pod);
    }
}
