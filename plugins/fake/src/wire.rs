//! Between the SDK's reactors and their forms in `testing.wit`.

use std::time::Duration;

use kubetrial_guest::prelude::*;
use kubetrial_guest::reactor::{Action, Chain, Point, Reaction, Reactor, Step};

#[allow(unsafe_code, clippy::undocumented_unsafe_blocks)]
mod generated {
    wit_bindgen::generate!({ path: "testing.wit", world: "fake" });
}

pub use generated::kubetrial::testing::script;
use script::{Behaviour, Condition};

pub fn action(action: &Action<'_>) -> script::Action {
    let rejections = action.handle().nodes().map_while(|node| action.rejection(node));
    script::Action {
        point: action.point().interface().into(),
        step: match action.step() {
            Some(Step::Unreserve) => Some(script::Step::Unreserve),
            Some(Step::AddPod) => Some(script::Step::AddPod),
            Some(Step::RemovePod) => Some(script::Step::RemovePod),
            _ => None,
        },
        pod: action.pod().map(Pod::id),
        node: action.node().map(Node::id),
        pods: action.pods().iter().map(|pod| pod.id()).collect(),
        nodes: action.nodes().iter().map(|node| node.id()).collect(),
        rejections: rejections.map(Status::to_string).collect(),
    }
}

pub fn chain(script::Chain { reactors, passing }: script::Chain) -> Result<Chain> {
    let mut chain = Chain::new();
    for name in passing {
        chain = chain.pass_by_default(point(&name)?);
    }
    for script::Reactor { point: name, conditions, behaviour } in reactors {
        let reactor = conditions.into_iter().try_fold(reactor(behaviour)?, narrowed)?;
        chain = match name {
            Some(name) => chain.on(point(&name)?, reactor),
            None => chain.on_any(reactor),
        };
    }
    Ok(chain)
}

fn point(name: &str) -> Result<Point> {
    Point::from_interface(name).with_context(|| format!("there is no point named {name}"))
}

fn narrowed(reactor: Reactor, condition: Condition) -> Result<Reactor> {
    match condition {
        Condition::PodMatches(selector) => reactor.for_pods(&selector),
        Condition::NodeAmong(names) => Ok(reactor.for_nodes(names)),
    }
}

fn reactor(behaviour: Behaviour) -> Result<Reactor> {
    Ok(match behaviour {
        Behaviour::Answer(answer) => answering(move |_| answer.clone()),
        Behaviour::Log(message) => Reactor::log(message),
        Behaviour::Crash(message) => Reactor::crash(message),
        Behaviour::EvictMatching(selector) => Reactor::evict_matching(&selector)?,
        Behaviour::PassNodes(names) => Reactor::pass_nodes(names),
        Behaviour::ScoreNodes(scores) => Reactor::score_nodes(scores),
        Behaviour::CallBack(closure) => {
            answering(move |asked| script::call_back(closure, &action(asked)))
        }
    })
}

fn answering(answer: impl Fn(&Action<'_>) -> script::Reaction + 'static) -> Reactor {
    Reactor::new(move |action| reaction(answer(action), action.handle()).unwrap_or_else(Into::into))
}

fn reaction(reaction: script::Reaction, handle: &Handle) -> Result<Reaction> {
    let node = |name: String| {
        handle.find_node(&name).with_context(|| format!("there is no node named {name:?}"))
    };
    let pod = |key: String| {
        let (namespace, name) = key.split_once('/').unwrap_or(("default", &key));
        handle.find_pod(namespace, name).with_context(|| format!("there is no pod named {key:?}"))
    };
    let pods = |keys: Vec<String>| keys.into_iter().map(pod).collect::<Result<_>>();
    Ok(match reaction {
        script::Reaction::NotHandled => Reaction::NotHandled,
        script::Reaction::Pass => Reaction::Pass,
        script::Reaction::Fail(message) => Reaction::Fail(message),
        script::Reaction::Reject(reason) => Reaction::Reject(reason),
        script::Reaction::Unresolvable(reason) => Reaction::Unresolvable(reason),
        script::Reaction::Pending(reason) => Reaction::Pending(reason),
        script::Reaction::Skip => Reaction::Skip,
        script::Reaction::WaitMillis(millis) => Reaction::Wait(Duration::from_millis(millis)),
        script::Reaction::Score(score) => Reaction::Score(score),
        script::Reaction::OnlyNodes(names) => {
            Reaction::OnlyNodes(names.into_iter().map(node).collect::<Result<_>>()?)
        }
        script::Reaction::Order(keys) => Reaction::Order(pods(keys)?),
        script::Reaction::Preempt((name, victims)) => {
            Reaction::Preempt(Candidate::new(node(name)?, pods(victims)?))
        }
    })
}
