//! Says where each pod would have gone, beside where the real scheduler put it.
//!
//! A pod is judged when the watch tells of that choice, on the cluster as it was just before.

use std::fmt;

use crossbeam_channel::Select;
use serde::{Serialize, Serializer};

use super::mirror::{Effect, Mirror, Rebuild};
use super::pods::Outline;
use super::{Run, TICK};
use crate::Result;
use crate::cluster::PodId;
use crate::live::object::Object;
use crate::scheduler::{Framework, Options, Victims, pending_pods};
use crate::text::Plain;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Agreement {
    /// The same node, or none for both.
    Same,
    /// Another node, whose score is no lower.
    AsGood,
    /// A node with a higher score, or one where the real scheduler found none.
    Different,
    /// The plugins would not have let the pod onto its node.
    Rejected,
    Error,
}

impl Agreement {
    pub(super) const ALL: [Self; 5] =
        [Self::Same, Self::AsGood, Self::Different, Self::Rejected, Self::Error];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Same => "same",
            Self::AsGood => "as-good",
            Self::Different => "different",
            Self::Rejected => "rejected",
            Self::Error => "error",
        }
    }
}

impl Serialize for Agreement {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Comparison {
    pod: String,
    result: Agreement,
    /// The real scheduler's choice.
    actual_node: Option<String>,
    node: Option<String>,
    message: Option<String>,
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [actual, ours] =
            [&self.actual_node, &self.node].map(|it| Plain(it.as_deref().unwrap_or("no node")));
        write!(
            f,
            "{:9}  {} got {actual}, and would get {ours}",
            self.result.name(),
            Plain(&self.pod)
        )?;
        self.message.iter().try_for_each(|why| write!(f, ": {}", Plain(why)))?;
        writeln!(f)
    }
}

struct Shadow<'a> {
    run: &'a Run<'a>,
    mirror: Mirror,
    framework: Framework,
}

/// Returns on a signal, or when the mirror has to be made anew.
pub(super) fn follow(run: &Run, mirror: Mirror) -> Result<()> {
    let framework =
        mirror.start_plugins(run, Options { victims: Victims::Terminate, ..Options::default() })?;
    let mut shadow = Shadow { run, mirror, framework };
    if !run.has_worked {
        let cluster = shadow.mirror.world.cluster();
        let mut pods = pending_pods(&cluster);
        pods.retain(|pod| Outline::of(&cluster.pod_json(*pod)).is_unschedulable());
        drop(cluster);
        pods.into_iter().try_for_each(|pod| shadow.compare(pod, None))?;
    }
    while !run.session.stop.is_cancelled()
        && let Some(pods) = shadow.mirror.receive()
    {
        if shadow.mirror.is_outdated()
            && shadow.mirror.update_objects(|_| false) == Effect::NodesChanged
        {
            shadow.framework.follow_nodes();
        }
        for (key, pod) in pods {
            pod.iter().try_for_each(|pod| shadow.notice(pod))?;
            shadow.mirror.set_pod(&key, pod.as_deref());
        }
        if shadow.mirror.rebuild_need(&shadow.framework) > Rebuild::NotDue {
            break;
        }
        let mut news = Select::new();
        news.recv(&shadow.mirror.changes);
        _ = news.ready_timeout(TICK);
    }
    Ok(())
}

impl Shadow<'_> {
    fn notice(&mut self, object: &Object) -> Result<()> {
        let cluster = self.mirror.world.cluster();
        let is_pending = |pod: &PodId| {
            cluster.is_unscheduled(*pod) && *cluster.pod_record(*pod).uid == *object.metadata.uid
        };
        let Some(pod) = self.mirror.find_pod(&object.key).filter(is_pending) else { return Ok(()) };
        let (earlier, json) = (cluster.pod_json(pod), object.json.read());
        let now = Outline::of(&json);
        drop(cluster);
        match now.node() {
            None if !now.is_unschedulable() || Outline::of(&earlier).is_unschedulable() => Ok(()),
            actual => self.compare(pod, actual),
        }
    }

    fn compare(&mut self, pod: PodId, actual_node: Option<String>) -> Result<()> {
        self.mirror.plugins_are_up(self.run, &self.framework);
        let (result, node, message) = match self.judge(pod, actual_node.as_deref()) {
            Ok(judged) => {
                self.mirror.plugins_work();
                judged
            }
            Err(why) => (Agreement::Error, None, Some(why)),
        };
        self.mirror.plugins_are_up(self.run, &self.framework);
        self.run.metrics.compared(result);
        let pod = self.mirror.world.cluster().pod_key(pod);
        (self.run.on_comparison)(&Comparison { pod, result, actual_node, node, message })
    }

    /// With our node, and why a node was turned down.
    fn judge(
        &self,
        pod: PodId,
        actual: Option<&str>,
    ) -> Result<(Agreement, Option<String>, Option<String>), String> {
        let (world, framework) = (&self.mirror.world, &self.framework);
        let ours = match framework.best_node(pod)? {
            Ok(node) => node,
            Err(why) if actual.is_none() => return Ok((Agreement::Same, None, Some(why.message))),
            Err(why) => return Ok((Agreement::Rejected, None, Some(why.message))),
        };
        let name = Some(world.cluster().node_record(ours).name.to_string());
        let Some(actual) = actual else { return Ok((Agreement::Different, name, None)) };
        let actual = world.cluster().find_node(actual).ok_or("its node is not known yet")?;
        if actual == ours {
            return Ok((Agreement::Same, name, None));
        }
        if let Some(refusal) = framework.filter_nodes(pod, &[actual])?.pop().flatten() {
            return Ok((
                Agreement::Rejected,
                name,
                Some(format!("{} ({})", refusal.message, refusal.plugin)),
            ));
        }
        let scores = framework.score_nodes(pod, &[ours, actual])?;
        Ok((
            if scores.first() > scores.last() { Agreement::Different } else { Agreement::AsGood },
            name,
            None,
        ))
    }
}
