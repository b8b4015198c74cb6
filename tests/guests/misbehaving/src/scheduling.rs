//! Misdeeds with what a scheduler plugin can ask and write.

use crate::bindings::kubetrial::plugin::scheduling::{self, Preemption};
use crate::bindings::kubetrial::plugin::statuses::{Candidate, Need, Room, Scope, Status, Surplus};
use crate::bindings::kubetrial::plugin::writes::{self, EventType};
use crate::bindings::kubetrial::plugin::{claims, cluster, matching, objects};
use crate::misdeeds::log;
use crate::{amount, arg, misdeed, text};

fn log_refusal<T>(answer: Result<T, String>) {
    answer.err().into_iter().for_each(|why| log(&why));
}

fn how(eligible: Option<Vec<u32>>) -> Preemption {
    let (min_candidate_nodes_percentage, min_candidate_nodes_absolute) = (u32::MAX, u32::MAX);
    Preemption {
        eligible,
        needs: needs(),
        min_candidate_nodes_percentage,
        min_candidate_nodes_absolute,
    }
}

pub fn commit() {
    let (times, id, size) = (0..amount(), amount() as u32, amount() as usize);
    let event = |pod, message: &str| writes::record_event(pod, EventType::Warning, "Bad", message);
    let claim = arg("claim").as_str().unwrap_or_default();
    match misdeed() {
        "activate-id" => scheduling::activate(&[id]),
        "activate-all" => scheduling::activate(&scheduling::unscheduled_pods()),
        "nominated-id" => _ = scheduling::nominated_pods(Some(id)),
        "affinity-id" => _ = matching::affinity_among(0, &[id]),
        "event-id" => _ = event(id, text()),
        "events" => times.for_each(|turn| log_refusal(event(0, &format!("{turn}{}", text())))),
        "annotate" => log_refusal(writes::annotate(text(), &"x".repeat(size))),
        "annotate-often" => times.for_each(|_| _ = writes::annotate("key", &"x".repeat(200_000))),
        "set-status" => {
            let status = arg("status").as_str().unwrap_or("{}");
            log_refusal(writes::set_status(text(), "default", "settings", status));
        }
        "bind-volume" => log_refusal(claims::bind_volume(claim, text())),
        "provision-volume" => log_refusal(claims::provision_volume(claim, None)),
        "reserve-claim" => {
            times.for_each(|_| log_refusal(claims::reserve_claim(claim, Some(text()))))
        }
        "deallocate-claim" => log_refusal(claims::deallocate_claim(claim)),
        "dump-lacks" => {
            log(&format!(
                "{} {}",
                objects::dump_lacks(text(), "", claim),
                objects::dump_lacks_any(text())
            ));
        }
        "may-write" => log(&writes::may_write(text()).to_string()),
        "hoard-published" => {
            times.for_each(|key| scheduling::publish_state(&key.to_string(), &[1; 1 << 16]));
        }
        "read-published" => log(&format!("{:?}", scheduling::read_published_state(text(), text()))),
        "objects-revision" => log_refusal(objects::objects_revision(text()).map_err(|it| it.cause)),
        "quantity" => log_refusal(cluster::amount_of("cpu", text())),
        "preempt-early" => log(&scheduling::preempt(&how(None)).0.reasons.concat()),
        _ => {}
    }
}

pub fn needs() -> Vec<Need> {
    let surplus = |scope, excess, pods, shares| {
        Need::Surplus(Surplus { reason: text().into(), scope, excess, pods, shares })
    };
    let room =
        |amount| Need::Room(Room { reason: text().into(), resource_name: "cpu".into(), amount });
    match misdeed() {
        "need-id" => vec![Need::RequiredPods(vec![amount() as u32])],
        "need-shares" => vec![surplus(Scope::Node, vec![1], vec![0, 1], vec![1])],
        "many-needs" => vec![room(0); amount() as usize],
        "extreme-needs" => {
            let (pods, extreme) = ((0..cluster::pod_count()).cycle().take(20), amount());
            let scopes = [Scope::Node, Scope::Cluster, Scope::Topology(text().into())];
            let surpluses = scopes.map(|scope| {
                surplus(scope, vec![extreme; 9], pods.clone().collect(), vec![extreme; 20])
            });
            surpluses.into_iter().chain((extreme < 0).then(|| room(extreme))).collect()
        }
        _ => Vec::new(),
    }
}

/// None unless the args say `preempts`.
pub fn preempt() -> Option<(Status, Option<Candidate>)> {
    let eligible = match misdeed() {
        "victim-id" => vec![amount() as u32],
        _ => (0..cluster::pod_count()).collect(),
    };
    (arg("preempts") == true).then(|| scheduling::preempt(&how(Some(eligible))))
}
