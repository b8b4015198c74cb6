//! A pod from the choice of its node until the watch confirms that, and the victims that make its room.

use std::sync::Arc;
use std::time::{Duration, Instant};

use itertools::Itertools;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::claims::{self, Choice, changed_by};
use super::client::Fault;
use super::metrics::AttemptResult;
use super::pods::Outline;
use super::requests;
use super::scheduler::{Purpose, Scheduler, Task};
use crate::cluster::{NodeId, PodId};
use crate::live::kinds;
use crate::live::object::Object;
use crate::scheduler::Gap;
use crate::text::Plain;

/// Until the watch tells a victim's own.
const GRACE: Duration = Duration::from_secs(30);

pub(super) struct Binding {
    node: String,
    started: Instant,
    /// The API server has said yes.
    is_accepted: bool,
    /// The latest that the watch has told of the pod. It waits for the end of the binding.
    news: Option<Option<Arc<Object>>>,
    /// Ends the wait for volumes.
    obsolete: CancellationToken,
}

impl Scheduler<'_> {
    pub(super) fn bind(&mut self, pod: PodId, node: NodeId, gaps: &[Gap], started: Instant) {
        if let Some(gap) = self.obstacle(pod, gaps) {
            self.queue.abandon(pod);
            return self.fail(pod, format!("kubetrial does not model {gap}"), started);
        }
        let (client, subject, world) =
            (Arc::clone(&self.client), self.subject(pod), self.mirror.world.clone());
        let (cluster, undos) = (world.cluster(), self.framework.claims_of(pod));
        let (record, node) = (cluster.pod_record(pod), cluster.node_record(node).name.to_string());
        let written = record.annotated.iter().flat_map(|all| all.iter());
        let annotations: Value =
            written.filter(|(key, value)| record.annotations.get(key) != Some(value)).collect();
        let assumed = undos.iter().flat_map(|undo| changed_by(&cluster, pod, undo)).collect_vec();
        let choices = undos.into_iter().map(|undo| Choice::of(&cluster, pod, undo)).collect_vec();
        // Another pod may be having a claim bound that this one shares.
        let mut awaited = record
            .volume_claims()
            .map(|it| (kinds::CLAIM, format!("{}/{it}", subject.pod.namespace)))
            .collect_vec();
        if !awaited.is_empty() {
            let assumed = self.assumed_objects();
            awaited.retain(|claim| assumed.contains(claim));
        }
        drop(cluster);

        let obsolete = CancellationToken::new();
        let binding = Binding {
            node: node.clone(),
            started,
            is_accepted: false,
            news: None,
            obsolete: obsolete.clone(),
        };
        let Some(pending) = self.pending_mut(pod) else { return self.queue.abandon(pod) };
        pending.binding = Some(binding);
        let task = Task { purpose: Purpose::Bind(pod), assumed, is_slow: !awaited.is_empty() };
        self.spawn((kinds::POD, subject.pod.key()), task, async move {
            for choice in &choices {
                choice.write(&client, &subject.pod, &node).await?;
            }
            let bound =
                obsolete.run_until_cancelled(claims::bound(&client, &awaited, &choices, &node));
            bound.await.ok_or(Fault::Withheld)??;
            requests::bind(&client, &subject, &node, annotations).await
        });
    }

    /// A pod whose claims or own rules were not heeded might never start. Any other gap is only logged.
    fn obstacle<'g>(&mut self, pod: PodId, gaps: &'g [Gap]) -> Option<&'g str> {
        let cluster = self.mirror.world.cluster();
        let record = cluster.pod_record(pod);
        if !record.claims.is_empty() || !record.traits.unmodelled.is_empty() {
            return gaps.first().map(Gap::text);
        }
        // A plugin may word them anew each time.
        const MOST_LOGGED: usize = 100;
        for gap in gaps.iter().map(Gap::text) {
            if self.gaps.len() < MOST_LOGGED && self.gaps.insert(gap.to_owned()) {
                tracing::warn!("pods are placed without regard to {}", Plain(gap));
            }
        }
        None
    }

    pub(super) fn notice_pod(&mut self, key: &str, object: Option<Arc<Object>>) {
        let Some((pod, Some(binding))) =
            self.pending.get_mut(key).map(|it| (it.id, &mut it.binding))
        else {
            return self.set_pod(key, object.as_deref());
        };
        let uid = Arc::clone(&self.mirror.world.cluster().pod_record(pod).uid);
        let same = object.as_ref().filter(|it| *it.metadata.uid == *uid);
        let node = same.and_then(|it| Outline::of(&it.json.read()).node());
        let is_still_pending =
            node.is_none() && same.is_some_and(|it| it.metadata.deletion_timestamp.is_none());
        if node.as_ref() == Some(&binding.node) {
            self.confirm(key);
            // It has had its room all along, so nobody is woken.
            let pod = self.mirror.set_pod(key, object.as_deref());
            if pod.is_none_or(|it| self.mirror.world.cluster().active_node_of(it).is_none()) {
                self.queue.notice_change();
            }
        } else if binding.is_accepted && !is_still_pending {
            self.confirm(key);
            self.set_pod(key, object.as_deref());
        } else {
            if !is_still_pending {
                binding.obsolete.cancel();
            }
            binding.news = Some(object);
        }
    }

    fn confirm(&mut self, key: &str) {
        let Some(pending) = self.pending.remove(key) else { return };
        self.queue.confirm(pending.id);
        let (metrics, profile) = (&self.run.metrics, self.subject(pending.id).profile);
        if let Some(Binding { node, started, .. }) = pending.binding {
            tracing::debug!("bound {} to {}", Plain(key), Plain(&node));
            metrics.attempt(&profile, AttemptResult::Scheduled, started.elapsed());
            metrics.bound(pending.attempts, pending.since.elapsed());
        }
    }

    pub(super) fn end_binding(&mut self, pod: PodId, outcome: Result<(), Fault>) {
        let key = self.mirror.world.cluster().pod_key(pod);
        // The watch may have been quicker than the answer.
        let Some(slot) = self.pending_mut(pod).map(|it| &mut it.binding) else { return };
        let Some(mut binding) = slot.take() else { return };
        let news = binding.news.take();
        match outcome {
            Ok(()) => *slot = Some(Binding { is_accepted: true, ..binding }),
            Err(fault) => {
                self.queue.abandon(pod);
                match fault {
                    Fault::Withheld => self.back_off(pod),
                    _ if fault.code() == Some(404) => self.back_off(pod),
                    _ => self.fail(pod, format!("binding rejected: {fault}"), binding.started),
                }
            }
        }
        news.into_iter().for_each(|object| self.notice_pod(&key, object));
    }

    pub(super) fn preempt(&mut self, pod: PodId, node: NodeId, victims: &[PodId]) {
        self.run.metrics.preempted(victims.len());
        let (world, mut doomed) = (self.mirror.world.clone(), Vec::new());
        for &victim in
            victims.iter().filter(|it| !world.cluster().pod_record(**it).is_terminating())
        {
            let reference = self.subject(victim).pod;
            // The next preemptor has to count on it, and on what it costs its budgets.
            if !self.pending.contains_key(&reference.key()) {
                world.cluster_mut().delete_pod(victim);
                world.cluster_mut().add_terminating(victim, world.now().after(GRACE));
                self.queue.notice_deletion();
            }
            doomed.push(reference);
        }
        let (client, subject) = (Arc::clone(&self.client), self.subject(pod));
        let node = world.cluster().node_record(node).name.to_string();
        let purpose = Purpose::Preempt { pod, victims: doomed.iter().map(|it| it.key()).collect() };
        self.spawn_for(pod, purpose, async move {
            for victim in &doomed {
                requests::preempt(&client, &subject, &node, victim).await?;
                tracing::info!(
                    "preempted {} for {}",
                    Plain(&victim.key()),
                    Plain(&subject.pod.key())
                );
            }
            Ok(())
        });
    }

    /// The pod would otherwise wait for ever for victims that stay.
    pub(super) fn undo_preemption(&mut self, pod: PodId, victims: &[String], fault: &Fault) {
        for key in victims {
            let object = self.mirror.cache.find(&kinds::POD, key);
            self.notice_pod(key, object);
        }
        if self.pending_mut(pod).is_some_and(|it| it.binding.is_none()) {
            self.fail(pod, format!("preemption failed: {fault}"), Instant::now());
        }
    }
}
