//! CapacityScheduling: a namespace may borrow what the others leave of their quotas' `min`, up to its
//! own `max`, and gives it back when they need it.

mod quota;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use kubetrial_guest::prelude::*;

use crate::or_missing;
use quota::{ElasticQuota, Requests};

const KIND: &str = "ElasticQuota.scheduling.x-k8s.io";

/// The pods of a namespace that take up room.
#[derive(Default)]
struct NamespaceUsage {
    pods: BTreeSet<Pod>,
    used: Requests,
}

#[derive(Default)]
pub struct CapacityScheduling {
    tenants: BTreeMap<Rc<str>, NamespaceUsage>,
    nobody: NamespaceUsage,
}

impl Plugin for CapacityScheduling {
    const DESCRIPTION: &str =
        "Lets a namespace borrow unused ElasticQuota, and takes that back by preemption.";
    type Args = NoArgs;

    fn new(_: NoArgs, _: &Handle) -> Result<Self> {
        Ok(Self::default())
    }
}

impl WatchPods for CapacityScheduling {
    fn on_pod(&mut self, _: &Handle, pod: Pod, event: PodEvent) -> Result<()> {
        let tenant = self.tenants.entry(pod.namespace()).or_default();
        match event {
            PodEvent::Placed(_) if tenant.pods.insert(pod) => tenant.used.add(&Requests::of(pod)),
            PodEvent::Left(_) if tenant.pods.remove(&pod) => {
                tenant.used.subtract(&Requests::of(pod))
            }
            _ => {}
        }
        Ok(())
    }
}

/// A quota with its use.
#[derive(Clone, Copy)]
struct Share<'a> {
    quota: &'a ElasticQuota,
    tenant: &'a NamespaceUsage,
}

impl Share<'_> {
    fn borrows(self) -> bool {
        !self.tenant.used.excess(&Requests::default(), |it| self.quota.min(it)).is_empty()
    }
}

/// Where a pod's quota would stand with the pod, and with the nominated pods that go before it.
struct Claim {
    is_within_min: bool,
    over_max: Vec<(Resource, i64)>,
    /// Over the sum of all quotas' `min`.
    over_all: Vec<(Resource, i64)>,
}

/// By namespace, each of which has only its first quota.
struct Shares<'a>(BTreeMap<&'a str, Share<'a>>);

impl Shares<'_> {
    /// None if the pod's namespace has no quota.
    fn claim(&self, handle: &Handle, pod: Pod) -> Option<Claim> {
        let namespace = pod.namespace();
        let Share { quota, tenant } = self.0.get(&*namespace)?;
        let (mut own, mut all) = (Requests::of(pod), Requests::default());
        for (other, _) in handle.nominated_pods().into_iter().filter(|(other, _)| *other != pod) {
            if other.namespace() != namespace {
                if self.0.get(&*other.namespace()).is_some_and(|share| !share.borrows()) {
                    all.add(&Requests::of(other));
                }
            } else if priority(other) >= priority(pod) {
                own.add(&Requests::of(other));
            }
        }
        all.add(&own);
        self.0.values().for_each(|share| all.add(&share.tenant.used));
        let all_min =
            |it| self.0.values().map(|share| share.quota.min(it)).fold(0, i64::saturating_add);
        Some(Claim {
            is_within_min: own.excess(&tenant.used, |it| quota.min(it)).is_empty(),
            over_max: own.excess(&tenant.used, |it| quota.max(it)),
            over_all: all.excess(&Requests::default(), all_min),
        })
    }
}

fn priority(pod: Pod) -> i32 {
    pod.priority().unwrap_or(0)
}

fn quotas(handle: &Handle, pod: Pod) -> Result<Rc<[ElasticQuota]>> {
    or_missing(handle, pod, KIND, handle.objects(KIND, None, &Selector::default()))
}

impl CapacityScheduling {
    fn shares<'a>(&'a self, quotas: &'a [ElasticQuota]) -> Shares<'a> {
        let share = |quota: &'a ElasticQuota| {
            let tenant = self.tenants.get(quota.namespace()).unwrap_or(&self.nobody);
            (quota.namespace(), Share { quota, tenant })
        };
        Shares(quotas.iter().rev().map(share).collect())
    }

    /// A pod within its `min` takes from those who borrow, whatever their priority. Any other takes
    /// from pods of lower priority: those of its own quota, or without one, those that have none.
    fn eligible(&self, shares: &Shares, pod: Pod, claim: Option<&Claim>) -> Vec<Pod> {
        let (own, reclaims) = (pod.namespace(), claim.is_some_and(|claim| claim.is_within_min));
        let tenants =
            self.tenants.iter().filter(|(namespace, _)| match shares.0.get(&***namespace) {
                None => claim.is_none(),
                Some(share) if reclaims => **namespace != own && share.borrows(),
                Some(_) => **namespace == own,
            });
        let pods = tenants.flat_map(|(_, tenant)| &tenant.pods).copied();
        pods.filter(|other| reclaims || priority(*other) < priority(pod)).collect()
    }
}

impl PreFilter for CapacityScheduling {
    fn pre_filter(&mut self, handle: &Handle, pod: Pod) -> Result<PreFilterResult> {
        let quotas = match quotas(handle, pod) {
            Ok(quotas) => quotas,
            Err(error) => return Ok(handle.blame_object(pod, error)?.into()),
        };
        let why = match self.shares(&quotas).claim(handle, pod) {
            Some(claim) if !claim.over_max.is_empty() => {
                format!("ElasticQuota {} is more than Max", pod.namespace())
            }
            Some(claim) if !claim.over_all.is_empty() => {
                "total ElasticQuota used is more than min".into()
            }
            _ => return Ok(Status::SUCCESS.into()),
        };
        Ok(Status::unschedulable(format!("Pod {pod} is rejected in PreFilter because {why}"))
            .into())
    }
}

impl PostFilter for CapacityScheduling {
    fn post_filter(&mut self, handle: &Handle, pod: Pod, _: &Statuses) -> Result<PostFilterResult> {
        let quotas = match quotas(handle, pod) {
            Ok(quotas) => quotas,
            Err(error) => return Ok(handle.blame_object(pod, error)?.into()),
        };
        let shares = self.shares(&quotas);
        let claim = shares.claim(handle, pod);
        let eligible = self.eligible(&shares, pod, claim.as_ref());
        let mut how = Preemption::default().min_candidate_nodes(100, 1).among(&eligible);
        if let Some(Claim { is_within_min, over_max, over_all }) = claim {
            let own = if is_within_min { &[] } else { &eligible[..] };
            for (excesses, pods) in [(over_max, own), (over_all, &eligible)] {
                for (resource, excess) in excesses {
                    let shares = pods.iter().map(|it| it.request(resource)).collect();
                    let need = Need::in_all("global quota max exceeded", excess, pods);
                    how = how.needing(need.with_shares(shares));
                }
            }
        }
        Ok(handle.preempt(&how))
    }
}

/// Configurations enable it here. The counts follow the pods' events.
impl Reserve for CapacityScheduling {
    fn reserve(&mut self, _: &Handle, _: Pod, _: Node) -> Result<Status> {
        Ok(Status::SUCCESS)
    }

    fn unreserve(&mut self, _: &Handle, _: Pod, _: Node) {}
}
