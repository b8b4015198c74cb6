//! The scheduler's points, and the WIT's `scheduling`. Each pending pod meets the fate in its name.

use std::cmp::Ordering;
use std::time::Duration;

use kubetrial_guest::prelude::*;

use crate::{Contract, called, nodes, pod};

/// The state's key for the pods that a what-if has removed.
const REMOVED: &str = "removed";

impl PreEnqueue for Contract {
    fn pre_enqueue(&mut self, handle: &Handle, pod: Pod) -> Result<Status> {
        called(handle, "pre-enqueue");
        Ok(pod.gates().first().map_or(Status::SUCCESS, |gate| Status::unresolvable(gate.clone())))
    }
}

impl QueueSort for Contract {
    fn compare(&mut self, handle: &Handle, first: Pod, second: Pod) -> Ordering {
        called(handle, "sort");
        first.name().cmp(&second.name())
    }
}

impl PreFilter for Contract {
    fn pre_filter(&mut self, handle: &Handle, _: Pod) -> Result<PreFilterResult> {
        called(handle, "pre-filter");
        handle.write_state(REMOVED, &Vec::<Pod>::new())?;
        let [a, _, c] = nodes(handle);
        Ok(NodeSet::from_iter([a, c]).into())
    }
}

impl PreFilterExtensions for Contract {
    fn add_pod(&mut self, handle: &Handle, _: Pod, added: Pod, node: Node) -> Result<()> {
        called(handle, "add-pods");
        assert_eq!((added, node), (pod(handle, "5-gated"), nodes(handle)[2]));
        Ok(())
    }

    fn remove_pod(&mut self, handle: &Handle, _: Pod, removed: Pod, _: Node) -> Result<()> {
        called(handle, "remove-pods");
        handle.write_state(REMOVED, &vec![removed])
    }
}

impl Filter for Contract {
    fn filter(&mut self, handle: &Handle, pod: Pod, _: Node) -> Result<Status> {
        called(handle, "filter");
        let removed = handle.read_state::<Vec<Pod>>(REMOVED)?.context("PreFilter's state")?;
        assert!(removed.iter().all(|pod| pod.is_removed()));
        let is_blocked = pod.name() == "4-preempts" && handle.find_pod("shop", "low").is_some();
        Ok(if is_blocked { Status::unschedulable("low is in the way") } else { Status::SUCCESS })
    }
}

impl PostFilter for Contract {
    fn post_filter(&mut self, handle: &Handle, _: Pod, why: &Statuses) -> Result<PostFilterResult> {
        called(handle, "post-filter");
        let ([.., c], [low, gated]) =
            (nodes(handle), ["shop/low", "5-gated"].map(|it| pod(handle, it)));
        assert_eq!(why.at(c.index()).to_string(), "low is in the way");
        assert!(handle.unscheduled_pods().contains(&gated));
        assert_eq!(handle.what_if(c, &[], &[gated]).code(), Code::Unschedulable);
        assert!(handle.what_if(c, &[low], &[]).is_success() && !low.is_removed());
        assert!(!handle.has_preemption_extenders());
        Ok(handle.consult_extenders(&[Candidate::new(c, vec![low])])?.remove(0).into())
    }
}

impl PreScore for Contract {
    fn pre_score(&mut self, handle: &Handle, _: Pod, feasible: &[Node]) -> Result<Status> {
        called(handle, "pre-score");
        assert_eq!(feasible.len(), 2);
        Ok(Status::SUCCESS)
    }
}

impl Score for Contract {
    fn score(&mut self, handle: &Handle, _: Pod, node: Node) -> Result<i64> {
        called(handle, "score");
        Ok(if node.name() == "a" { MAX_SCORE } else { 0 })
    }
}

impl Reserve for Contract {
    fn reserve(&mut self, handle: &Handle, pod: Pod, node: Node) -> Result<Status> {
        called(handle, "reserve");
        assert_eq!(pod.node(), Some(node));
        Ok(Status::SUCCESS)
    }

    fn unreserve(&mut self, handle: &Handle, pod: Pod, _: Node) {
        called(handle, "unreserve");
        assert_eq!(pod.name(), "2-rejected");
    }
}

impl Permit for Contract {
    fn permit(&mut self, handle: &Handle, subject: Pod, _: Node) -> Result<Permission> {
        called(handle, "permit");
        let [allowed, rejected] = ["1-allowed", "2-rejected"].map(|name| pod(handle, name));
        if subject == allowed || subject == rejected {
            return Ok(Permission::Wait(Duration::from_mins(1)));
        }
        if subject.name() == "3-decides" {
            assert_eq!(handle.waiting_pods(), [allowed, rejected]);
            assert!(
                handle.allow_waiting(allowed) && handle.reject_waiting(rejected, "not this one")
            );
        }
        Ok(Permission::Allow)
    }
}

impl PreBind for Contract {
    fn pre_bind(&mut self, handle: &Handle, pod: Pod, _: Node) -> Result<Status> {
        called(handle, "pre-bind");
        handle.not_modelled(pod, "a gap");
        Ok(Status::SUCCESS)
    }
}

impl Bind for Contract {
    fn bind(&mut self, handle: &Handle, _: Pod, _: Node) -> Result<Status> {
        called(handle, "bind");
        Ok(Status::SUCCESS)
    }
}

impl PostBind for Contract {
    fn post_bind(&mut self, handle: &Handle, _: Pod, _: Node) {
        called(handle, "post-bind");
    }
}
