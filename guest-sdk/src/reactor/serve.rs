//! Turns each extension point's call into an action, and the reaction into that point's answer.

use std::cmp::Ordering;

use anyhow::{anyhow, ensure};

use super::{Action, Point, React, Reaction, Step};
use crate::{
    Balance, Bind, Code, Deschedule, Error, EvictorFilter, Filter, Handle, Node, NodeSet,
    Permission, Permit, Pod, PostBind, PostFilter, PostFilterResult, PreBind, PreEnqueue,
    PreEvictionFilter, PreFilter, PreFilterExtensions, PreFilterResult, PreScore, QueueSort,
    Reserve, Result, Score, Status, Statuses, Verdict,
};

/// A reaction, with the point that it has to make sense at.
struct Answer(Point, Reaction);

fn ask(plugin: &mut impl React, action: Action<'_>) -> Answer {
    Answer(action.point, plugin.react(&action))
}

impl Answer {
    fn error(self) -> Error {
        match self {
            Self(_, Reaction::Fail(message)) => Error::msg(message),
            Self(point, Reaction::NotHandled) => anyhow!("unhandled \"{point}\" action"),
            Self(point, reaction) => anyhow!("{reaction:?} is no answer to a \"{point}\" action"),
        }
    }

    fn done(self) -> Result<()> {
        if self.1 == Reaction::Pass { Ok(()) } else { Err(self.error()) }
    }

    fn verdict(self) -> Result<Verdict> {
        match self.1 {
            Reaction::Reject(reason) => Ok(Verdict::keep(reason)),
            _ => self.done().map(|()| Verdict::Allow),
        }
    }

    fn status(self) -> Result<Status> {
        match self.1 {
            Reaction::Reject(reason) => Ok(Status::unschedulable(reason)),
            Reaction::Unresolvable(reason) => Ok(Status::unresolvable(reason)),
            Reaction::Pending(reason) => Ok(Status::new(Code::Pending).with_reason(reason)),
            Reaction::Skip => Ok(Status::SKIP),
            Reaction::Wait(_) => Ok(Status::new(Code::Wait)),
            _ => self.done().map(|()| Status::SUCCESS),
        }
    }
}

// A plugin that lacks a point should be told to implement that point, and not `React`.
macro_rules! serve {
    ($($point:ident { $($functions:tt)* })*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: React> $point for T { $($functions)* }
    )*};
}

macro_rules! serve_with_status {
    ($($point:ident::$function:ident),*) => {$(serve! {
        $point {
            fn $function(&mut self, handle: &Handle, pod: Pod, node: Node) -> Result<Status> {
                ask(self, Action::placing(Point::$point, handle, pod, node)).status()
            }
        }
    })*};
}

serve_with_status!(Filter::filter, PreBind::pre_bind, Bind::bind);

serve! {
    Deschedule {
        fn deschedule(&mut self, handle: &Handle, nodes: &[Node]) -> Result<()> {
            ask(self, Action { nodes, ..Action::at(Point::Deschedule, handle) }).done()
        }
    }

    Balance {
        fn balance(&mut self, handle: &Handle, nodes: &[Node]) -> Result<()> {
            ask(self, Action { nodes, ..Action::at(Point::Balance, handle) }).done()
        }
    }

    EvictorFilter {
        fn filter(&mut self, handle: &Handle, pod: Pod) -> Result<Verdict> {
            ask(self, Action::about(Point::EvictorFilter, handle, pod)).verdict()
        }
    }

    PreEvictionFilter {
        fn pre_eviction_filter(&mut self, handle: &Handle, pod: Pod) -> Result<Verdict> {
            ask(self, Action::about(Point::PreEvictionFilter, handle, pod)).verdict()
        }
    }

    PreEnqueue {
        fn pre_enqueue(&mut self, handle: &Handle, pod: Pod) -> Result<Status> {
            ask(self, Action::about(Point::PreEnqueue, handle, pod)).status()
        }
    }

    QueueSort {
        fn compare(&mut self, handle: &Handle, first: Pod, second: Pod) -> Ordering {
            let mut overtakes = |late, early| {
                self.sort(handle, vec![early, late]).is_ok_and(|order| order == [late, early])
            };
            overtakes(second, first).cmp(&overtakes(first, second))
        }

        fn sort(&mut self, handle: &Handle, pods: Vec<Pod>) -> Result<Vec<Pod>> {
            match ask(self, Action { pods: &pods, ..Action::at(Point::QueueSort, handle) }) {
                Answer(_, Reaction::Order(order)) => Ok(order),
                answer => answer.done().map(|()| pods),
            }
        }
    }

    PreFilter {
        fn pre_filter(&mut self, handle: &Handle, pod: Pod) -> Result<PreFilterResult> {
            match ask(self, Action::about(Point::PreFilter, handle, pod)) {
                Answer(_, Reaction::OnlyNodes(nodes)) => Ok(NodeSet::from_iter(nodes).into()),
                answer => answer.status().map(Into::into),
            }
        }
    }

    PreFilterExtensions {
        fn add_pod(&mut self, handle: &Handle, pod: Pod, added: Pod, node: Node) -> Result<()> {
            succeeded(&self.add_pods(handle, pod, &[added], node)?)
        }

        fn remove_pod(&mut self, handle: &Handle, pod: Pod, gone: Pod, node: Node) -> Result<()> {
            succeeded(&self.remove_pods(handle, pod, &[gone], node)?)
        }

        fn add_pods(&mut self, handle: &Handle, pod: Pod, pods: &[Pod], node: Node) -> Result<Status> {
            let action = Action::placing(Point::PreFilterExtensions, handle, pod, node);
            ask(self, Action { step: Some(Step::AddPod), pods, ..action }).status()
        }

        fn remove_pods(&mut self, handle: &Handle, pod: Pod, pods: &[Pod], node: Node) -> Result<Status> {
            let action = Action::placing(Point::PreFilterExtensions, handle, pod, node);
            ask(self, Action { step: Some(Step::RemovePod), pods, ..action }).status()
        }
    }

    PostFilter {
        fn post_filter(&mut self, handle: &Handle, pod: Pod, all: &Statuses) -> Result<PostFilterResult> {
            let action = Action::about(Point::PostFilter, handle, pod);
            match ask(self, Action { rejections: Some(all), ..action }) {
                Answer(_, Reaction::Preempt(candidate)) => Ok(candidate.into()),
                answer => answer.status().map(Into::into),
            }
        }
    }

    PreScore {
        fn pre_score(&mut self, handle: &Handle, pod: Pod, nodes: &[Node]) -> Result<Status> {
            ask(self, Action { nodes, ..Action::about(Point::PreScore, handle, pod) }).status()
        }
    }

    Score {
        fn score(&mut self, handle: &Handle, pod: Pod, node: Node) -> Result<i64> {
            match ask(self, Action::placing(Point::Score, handle, pod, node)) {
                Answer(_, Reaction::Score(score)) => Ok(score),
                answer => answer.done().map(|()| 0),
            }
        }
    }

    Reserve {
        fn reserve(&mut self, handle: &Handle, pod: Pod, node: Node) -> Result<Status> {
            ask(self, Action::placing(Point::Reserve, handle, pod, node)).status()
        }

        fn unreserve(&mut self, handle: &Handle, pod: Pod, node: Node) {
            let action = Action::placing(Point::Reserve, handle, pod, node);
            self.react(&Action { step: Some(Step::Unreserve), ..action });
        }
    }

    Permit {
        fn permit(&mut self, handle: &Handle, pod: Pod, node: Node) -> Result<Permission> {
            match ask(self, Action::placing(Point::Permit, handle, pod, node)) {
                Answer(_, Reaction::Pass) => Ok(Permission::Allow),
                Answer(_, Reaction::Wait(timeout)) => Ok(Permission::Wait(timeout)),
                answer => answer.status().map(Permission::Reject),
            }
        }
    }

    PostBind {
        fn post_bind(&mut self, handle: &Handle, pod: Pod, node: Node) {
            self.react(&Action::placing(Point::PostBind, handle, pod, node));
        }
    }
}

fn succeeded(status: &Status) -> Result<()> {
    ensure!(status.is_success(), "{status}");
    Ok(())
}
