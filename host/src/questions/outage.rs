//! Does the cluster survive the failure of a zone, or of any one node?

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use itertools::Itertools;
use serde::Serialize;

use super::{Summary, no_such};
use crate::cluster::Selector;
use crate::sandbox::on_guest_thread;
use crate::text::{Plain, count};
use crate::trial::{
    self, Common, Finding, Nodes, OtherFinding, Play, Scenario, Seeds, Trial, Verdict, WorkloadRow,
    side_by_side,
};
use crate::{Cluster, Error, Result, progress};

/// The first that any node has stands for the zone.
const ZONE_LABELS: [&str; 3] =
    ["topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone", "zone"];

/// What fails in one case.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Each {
    /// The nodes of a zone.
    Zone,
    /// One node.
    Node,
    /// The nodes that have one value of this label.
    Label(String),
}

/// Fails nodes, case by case, and lets the cluster settle without them.
#[derive(Clone, Debug)]
#[must_use = "nothing happens until `run`"]
pub struct Outage<'a> {
    trial: Trial<'a>,
    each: Each,
    among: Selector,
}

/// What the outages come to. It displays as the text report and serializes as the JSON one.
#[derive(Clone, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// That of the worst case.
    #[serde(flatten)]
    pub summary: Summary,
    /// `zone`, `node` or a label's key.
    pub each: String,
    /// The worst first.
    pub cases: Vec<Case>,
    /// The whole trial of the first of them.
    #[serde(skip)]
    pub worst: trial::Report,
}

/// One zone's, node's or group's failure.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Case {
    /// The node, or the label's value.
    pub name: String,
    /// Its trial's answer.
    pub verdict: Verdict,
    /// How many nodes fail.
    pub node_count: usize,
    /// Its trial's findings.
    pub findings: Vec<Finding>,
    /// The warnings and faults that only its other seeds have.
    pub in_other_seeds: Vec<OtherFinding>,
    /// How its seeds went.
    pub seeds: Seeds,
    /// Those that lose ready pods, the worst hit first. DaemonSets are left out.
    pub workloads: Vec<WorkloadRow>,
    /// What the pods request for which no node that suits is left, by resource.
    pub missing_room: BTreeMap<String, String>,
}

impl Case {
    fn of(name: &str, node_count: usize, report: &trial::Report) -> Self {
        Self {
            name: name.into(),
            verdict: report.verdict,
            node_count,
            findings: report.findings.clone(),
            in_other_seeds: report.in_other_seeds.clone(),
            seeds: report.seeds,
            workloads: report.hurt_workloads().cloned().collect(),
            missing_room: report.end.missing_room.clone(),
        }
    }

    /// How many workloads had no ready pod for a while.
    pub(crate) fn down(&self) -> usize {
        self.workloads.iter().filter(|it| it.lowest_ready == 0).count()
    }

    /// How many of the ready pods that were lost have not come back.
    pub(crate) fn lost(&self) -> usize {
        self.workloads.iter().map(WorkloadRow::lost).sum()
    }

    fn rank(&self) -> impl Ord + use<> {
        let for_good = self.workloads.iter().filter(|it| it.ready == 0).count();
        let seconds: u64 = self.workloads.iter().map(|it| it.outage_seconds).sum();
        let harm =
            (self.verdict, for_good, self.down(), self.lost(), seconds, self.workloads.len());
        (Reverse(harm), self.name.clone())
    }
}

impl<'a> Outage<'a> {
    /// With one case for each of these.
    pub fn new(trial: &Trial<'a>, each: Each) -> Self {
        Self { trial: trial.for_question("the outage"), each, among: Selector::default() }
    }

    /// Fails only nodes that match.
    pub fn among(self, among: Selector) -> Self {
        Self { among, ..self }
    }

    /// The label whose values are the cases, unless those are nodes.
    fn label(&self, cluster: &Cluster) -> Option<&str> {
        let is_used = |key: &&str| cluster.node_label_keys().contains(key);
        match &self.each {
            Each::Zone => ZONE_LABELS.into_iter().find(is_used).or(Some(ZONE_LABELS[0])),
            Each::Node => None,
            Each::Label(key) => Some(key),
        }
    }

    /// The names of each case's nodes.
    pub(crate) fn cases<'c>(&self, cluster: &'c Cluster) -> Result<Vec<(&'c str, Vec<&'c str>)>> {
        let (nodes, label) = (cluster.select_nodes(&self.among), self.label(cluster));
        if nodes.iter().next().is_none() {
            return Err(Error::Invalid(format!(
                "no node matches; {}",
                cluster.hint_for(&self.among)
            )));
        }
        let members = nodes.iter().map(|node| cluster.node_record(node)).filter_map(|node| {
            Some((label.map_or(Some(&*node.name), |key| node.labels.get(key))?, &*node.name))
        });
        let cases = members.into_group_map().into_iter().sorted().collect_vec();
        let known = ["zone", "node"].into_iter().filter(|_| self.each != Each::Zone);
        let known = known.chain(cluster.node_label_keys()).collect_vec();
        match label.filter(|_| cases.is_empty()) {
            Some(key) => Err(no_such("node with the label", key, known.into_iter())),
            None => Ok(cases),
        }
    }

    /// Plays out the cases, side by side.
    ///
    /// # Errors
    /// If there is no case, or as [`Trial::run`].
    pub fn run(&self, cluster: &Cluster) -> Result<Report> {
        on_guest_thread(|| self.run_cases(cluster))
    }

    fn run_cases(&self, cluster: &Cluster) -> Result<Report> {
        let (groups, common) = (self.cases(cluster)?, Common::new(self.trial.clone(), cluster)?);
        let worst = Mutex::new(None);
        let answers = side_by_side(&groups, |place, (name, nodes)| {
            progress::step(format_args!("case {} of {}: {}", place + 1, groups.len(), Plain(name)));
            let steps = Scenario::new().fail(&Nodes::named(nodes)).steps()?;
            let play = Play { steps: &steps, case: name, ..Play::default() };
            let (report, ()) = progress::silently(|| common.worst(play, |it| Ok((it.report, ()))))?;
            let case = Case::of(name, nodes.len(), &report);
            let said = (report.failures.clone(), report.warnings.clone());
            let worst = &mut *worst.lock().unwrap_or_else(PoisonError::into_inner);
            *worst = worst
                .take()
                .into_iter()
                .chain([(case.rank(), report)])
                .min_by(|a, b| a.0.cmp(&b.0));
            Ok((case, said))
        })?;
        let (_, worst) =
            worst.into_inner().unwrap_or_else(PoisonError::into_inner).expect("there is a case");
        let (mut summary, mut cases) = (Summary::of(&worst, common.timings()), Vec::new());
        for (case, (failures, warnings)) in answers {
            summary.add_from_other_run(failures, warnings);
            cases.push(case);
        }
        cases.sort_by_cached_key(Case::rank);
        let covered: usize = cases.iter().map(|case| case.node_count).sum();
        let (label, others) =
            (self.label(cluster), cluster.select_nodes(&self.among).iter().count() - covered);
        summary.warnings.extend(label.filter(|_| others > 0).map(|key| {
            format!("no case has the {} without the label {key}", count(others, "node"))
        }));
        let each = if self.each == Each::Zone { "zone" } else { label.unwrap_or("node") }.into();
        Ok(Report { summary, each, cases, worst })
    }
}
