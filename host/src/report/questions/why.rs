//! What `why` says.

use itertools::Itertools;

use crate::questions::why::{Cause, Fix, PendingPod, Report};
use crate::report::outline::{Check, Outline, Outlined, Table};
use crate::text::{count, some_of, thousands};
use crate::trial::{FindingKind, Verdict};

/// The most causes that stand for a group.
const CAUSES: usize = 3;

impl Cause {
    fn words(&self) -> String {
        format!(
            "{} on {} ({})",
            self.reason.trim_end_matches('.'),
            count(self.nodes, "node"),
            self.plugin
        )
    }
}

impl Fix {
    fn words(&self) -> String {
        match self.caveats.join(" ") {
            caveats if caveats.is_empty() => self.message.clone(),
            caveats => format!("{} ({caveats})", self.message),
        }
    }
}

impl PendingPod {
    fn reasons(&self) -> String {
        match self.causes.as_slice() {
            [] => self.message.clone(),
            causes => causes.iter().take(CAUSES).map(Cause::words).join("; "),
        }
    }
}

impl Outlined for Report {
    fn outline(&self) -> Outline<'_> {
        let groups = self.pods.chunk_by(|a, b| a.group == b.group).collect_vec();
        let (stuck, placed): (Vec<_>, Vec<_>) =
            groups.iter().copied().partition(|it| it[0].node.is_none());
        let pods_of =
            |groups: &[&[PendingPod]]| count(groups.iter().map(|it| it.len()).sum(), "pod");
        let subject = |group: &[PendingPod]| match group {
            [only] => format!("{} is", only.pod),
            _ => format!("{} of {} are", count(group.len(), "pod"), group[0].workload),
        };
        let headline = match (stuck.as_slice(), self.pods.as_slice()) {
            ([], []) => "No pod is pending.".into(),
            ([], [only]) => format!("{} lacks no node; {}.", only.pod, only.message),
            ([], _) => {
                format!("Nothing is in the way of the {} that wait for a node.", pods_of(&placed))
            }
            ([only], _) => {
                let pod = &only[0];
                format!(
                    "{} pending: {}.",
                    subject(only),
                    pod.causes.first().map_or(pod.message.clone(), Cause::words)
                )
            }
            (several, _) => {
                format!("{} are pending, in {}.", pods_of(several), count(several.len(), "group"))
            }
        };
        let story = (!stuck.is_empty() && !placed.is_empty())
            .then(|| format!("Nothing is in the way of {} more.", pods_of(&placed)));
        let fix = stuck
            .iter()
            .flat_map(|group| group.iter())
            .find_map(|pod| Some((pod, pod.fixes.first()?)));
        let next_step = match (stuck.as_slice(), fix) {
            ([], _) => None,
            (_, None) => Some(
                "None of the changes that were tried helps. Begin with the first cause.".into(),
            ),
            ([_], Some((_, fix))) => {
                Some(format!("The least change that was tried and works: {}.", fix.message))
            }
            (_, Some((pod, _))) => {
                Some(format!("For all causes and fixes of one group: kubetrial why {}", pod.pod))
            }
        };
        let check = |group: &&[PendingPod]| Check {
            name: group[0].pod.clone(),
            verdict: if group[0].node.is_some() { Verdict::Pass } else { Verdict::Warn },
            details: [group[0].reasons()]
                .into_iter()
                .chain(group[0].fixes.iter().map(Fix::words))
                .collect(),
        };
        let mut outline = Outline {
            story: story.into_iter().collect(),
            next_step,
            checks: groups.iter().map(check).collect(),
            ..Outline::of("pending pods", &self.summary, headline)
        };
        outline.findings.retain(|it| it.kind == FindingKind::PluginFailed);
        match stuck.as_slice() {
            [only] => outline.with_tables(tables_of_one(only)),
            several => outline.with_tables([table_of_groups(several)]),
        }
    }
}

fn tables_of_one(group: &[PendingPod]) -> [Table; 2] {
    let causes = group[0]
        .causes
        .iter()
        .map(|it| [thousands(it.nodes), it.plugin.clone(), it.reason.clone()]);
    let all = group.iter().flat_map(|pod| &pod.fixes);
    let times = all.clone().counts_by(|fix| &fix.message);
    let fixes = all.unique_by(|fix| &fix.message).map(|fix| match times[&fix.message] {
        pods if pods < group.len() => [format!("{}, for {} of them", fix.words(), thousands(pods))],
        _ => [fix.words()],
    });
    [
        Table::new("causes", "Causes", &["nodes", "plugin", "reason"], causes),
        Table::new("fixes", "Fixes that were tried and work", &["change"], fixes),
    ]
}

fn table_of_groups(groups: &[&[PendingPod]]) -> Table {
    let rows = groups.iter().map(|group| {
        let fixes = group.iter().flat_map(|pod| &pod.fixes).unique_by(|fix| &fix.message);
        [
            group[0].workload.clone(),
            some_of(group.iter().map(|it| it.pod.rsplit('/').next().unwrap_or_default())),
            group[0].reasons(),
            fixes.map(Fix::words).join("; or "),
        ]
    });
    Table::new("groups", "By workload and cause", &["workload", "pods", "why", "fix"], rows)
        .with_prose(2)
}
