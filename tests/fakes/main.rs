//! Fake plugins and their reactor chains, each run in a real guest.

mod chains;
mod closures;
mod compiled_in;
mod embedding;
mod registration;
mod scheduling;

use kubetrial::descheduler::{Descheduler, Profile, Report};
use kubetrial::sandbox::Failure;
use kubetrial::testing::{ClusterBuilder, FakePlugin, cluster, node, pod};
use kubetrial::{Host, Point, Result};

fn two_nodes() -> ClusterBuilder {
    cluster()
        .with_all([node("a"), node("b")])
        .with(pod("web-0").on("a").label("app", "web"))
        .with(pod("db-0").on("a").label("app", "db"))
        .with(pod("web-1").on("b").label("app", "web"))
}

fn profile(enabled: &[(Point, &str)]) -> Profile {
    enabled.iter().fold(Profile::new("main"), |profile, (point, name)| profile.at(name, [*point]))
}

fn run(host: &Host, profile: Profile) -> Result<Report> {
    Descheduler::new(host, &profile.into()).run(&two_nodes().build()?)
}

/// Runs one fake at these points.
fn run_at(fake: &FakePlugin, points: &[Point]) -> Result<Report> {
    let enabled: Vec<_> = points.iter().map(|point| (*point, fake.name())).collect();
    run(&Host::with_fakes([fake])?, profile(&enabled))
}

fn texts(failures: &[Failure]) -> Vec<String> {
    failures.iter().map(ToString::to_string).collect()
}
