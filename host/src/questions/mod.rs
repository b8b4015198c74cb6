//! An operator's questions. Each is a scenario, or a search over scenarios, in the setting of a
//! [`Trial`](crate::trial::Trial): its plugins, policy, configuration, autoscaler, clock and seeds.
//!
//! ```
//! use kubetrial::Host;
//! use kubetrial::questions::drain::Drain;
//! use kubetrial::testing::{cluster, node, pod};
//! use kubetrial::trial::{Nodes, Trial, Verdict};
//!
//! let cluster = cluster().with(node("a")).with(pod("shop/web").on("a")).build()?;
//! let host = Host::new()?;
//! let drain = Drain::new(&Trial::new(&host), Nodes::named(["a"]));
//!
//! assert_eq!(drain.run(&cluster)?.trial.verdict, Verdict::Fail);
//! assert_eq!(drain.surge(1).run(&cluster)?.trial.verdict, Verdict::Pass);
//! # Ok::<(), kubetrial::Error>(())
//! ```

pub mod compare;
pub mod consolidate;
pub mod drain;
pub mod fit;
pub mod outage;
pub mod why;

use serde::Serialize;

use crate::Error;
use crate::cluster::KubernetesVersion;
use crate::sandbox::{Failure, Timings};
use crate::text::{nearest, shorten};
use crate::trial::{self, Finding, OtherFinding, Scope, Seeds, Verdict};

/// What the answers to all questions have. In JSON its keys stand beside the answer's own.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Summary {
    /// The answer in a word.
    pub verdict: Verdict,
    /// Those of the run that decides it.
    pub findings: Vec<Finding>,
    /// The warnings and faults that only other seeds of that run have.
    pub in_other_seeds: Vec<OtherFinding>,
    /// How its seeds went.
    pub seeds: Seeds,
    /// What the answer covers.
    pub scope: Scope,
    /// The version whose answers these are.
    #[serde(flatten)]
    pub kubernetes_version: KubernetesVersion,
    /// The plugins' failures, and what they tried and were denied.
    pub failures: Vec<Failure>,
    /// What may surprise, such as a key that does nothing.
    pub warnings: Vec<String>,
    /// How long all runs took.
    pub timings: Timings,
}

impl Summary {
    fn of(report: &trial::Report, timings: Timings) -> Self {
        Self {
            verdict: report.verdict,
            findings: report.findings.clone(),
            in_other_seeds: report.in_other_seeds.clone(),
            seeds: report.seeds,
            scope: report.scope.clone(),
            kubernetes_version: report.kubernetes_version,
            failures: report.failures.clone(),
            warnings: report.warnings.clone(),
            timings,
        }
    }

    /// Adds what other runs have to say, without repeats.
    fn add_from_other_run(&mut self, failures: Vec<Failure>, warnings: Vec<String>) {
        for failure in failures {
            let is_known = |it: &Failure| {
                (&it.plugin, it.point, it.kind) == (&failure.plugin, failure.point, failure.kind)
            };
            if !self.failures.iter().any(is_known) {
                self.failures.push(failure);
            }
        }
        for warning in warnings {
            if !self.warnings.contains(&warning) {
                self.warnings.push(warning);
            }
        }
    }
}

/// The error for a name that is none of these.
fn no_such<'a>(what: &str, name: &str, known: impl Iterator<Item = &'a str> + Clone) -> Error {
    let way_out = match (nearest(name, known.clone()), known.take(3).collect::<Vec<_>>()) {
        (Some(meant), _) => format!("; did you mean {meant}?"),
        (None, some) if some.is_empty() => String::new(),
        (None, some) => format!("; it has such as {}", some.join(", ")),
    };
    Error::Invalid(format!("the dump has no {what} {}{way_out}", shorten(name.into(), 200)))
}
