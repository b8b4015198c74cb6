//! The WIT's `evictor`.

use std::rc::Rc;

use wasmtime::Result;

use crate::sandbox::bindings::wit::evictor::{self as wit, Host, Sample};
use crate::sandbox::meter::Charge;
use crate::sandbox::state::{State, bounded};
use crate::sandbox::{
    Aim, Cause, Evictor, FailureKind, FilterPoint, Grant, Point, Refusal, Services,
};

impl State {
    fn evictor(&mut self) -> Result<Option<Rc<dyn Evictor>>> {
        self.enter()?;
        Ok(match &self.context.services {
            Services::Descheduler(evictor) => Some(Rc::clone(evictor)),
            Services::Scheduler(_) | Services::None => None,
        })
    }

    /// A filter that could run the filters would nest without end.
    fn strategy_evictor(&mut self) -> Result<Option<Rc<dyn Evictor>>> {
        Ok(self.evictor()?.filter(|_| self.point.is_some_and(Point::may_evict)))
    }

    fn run_filters(&mut self, point: FilterPoint, pods: Vec<u32>) -> Result<Vec<u8>> {
        let pods = self.pods(pods)?;
        let Some(evictor) = self.strategy_evictor()? else { return Ok(vec![0; pods.len()]) };
        let verdicts = self.apart(Charge::Nested, || evictor.filter(point, &pods));
        Ok(verdicts.into_iter().map(u8::from).collect())
    }

    fn count_eviction_request(&self) -> Result<()> {
        let limit = self.context.limits.eviction_requests;
        let mut account = self.context.account.borrow_mut();
        account.eviction_requests += 1;
        if account.eviction_requests <= limit {
            return Ok(());
        }
        let message =
            format!("asked for more than {limit} evictions (the limit eviction-requests)");
        Err(FailureKind::Flood.stop(message))
    }
}

impl Host for State {
    fn filter(&mut self, pods: Vec<u32>) -> Result<Vec<u8>> {
        self.run_filters(FilterPoint::Filter, pods)
    }

    fn pre_eviction_filter(&mut self, pods: Vec<u32>) -> Result<Vec<u8>> {
        self.run_filters(FilterPoint::PreEviction, pods)
    }

    fn evict(&mut self, pod: u32, aim: String, reason: String) -> Result<Result<(), wit::Refusal>> {
        let pod = self.pod(pod)?;
        self.count_eviction_request()?;
        let aim = if aim == "restart" { Aim::Restart } else { Aim::Move };
        let outcome = match self.strategy_evictor()? {
            Some(evictor) => {
                // An eviction may wait for a scheduler or an API server. Once a pod, that is free.
                let charge = if self.tried.insert(pod) { Charge::Excused } else { Charge::Nested };
                self.apart(charge, || evictor.evict(pod, aim, bounded(reason)))
            }
            None => {
                let message = "tried to evict a pod, which only Deschedule and Balance may do";
                self.deny(message);
                Err(Refusal::new(Cause::Denied, message))
            }
        };
        Ok(outcome.map_err(|Refusal { cause, message }| wit::Refusal {
            cause: cause.wit_name().into(),
            message,
        }))
    }

    fn note(&mut self, message: String) -> Result<()> {
        if let Some(evictor) = self.evictor()? {
            evictor.note(bounded(message));
        }
        Ok(())
    }

    fn explained_pod(&mut self) -> Result<Option<u32>> {
        Ok(self.evictor()?.and_then(|evictor| Some(evictor.explained_pod()?.0)))
    }

    fn remark(&mut self, pod: u32, message: String) -> Result<()> {
        let pod = self.pod(pod)?;
        if let Some(evictor) =
            self.evictor()?.filter(|evictor| evictor.explained_pod() == Some(pod))
        {
            evictor.remark(bounded(message));
        }
        Ok(())
    }

    fn metrics_providers(&mut self) -> Result<Vec<String>> {
        Ok(self.evictor()?.map(|evictor| evictor.metrics_providers()).unwrap_or_default())
    }

    fn query_prometheus(&mut self, query: String) -> Result<Result<Vec<Sample>, String>> {
        let Some(evictor) = self.evictor()? else {
            return Ok(Err("only a descheduler plugin can query Prometheus".into()));
        };
        let samples = (self.require(&Grant::PROMETHEUS))
            .and_then(|()| self.apart(Charge::Nested, || evictor.query_prometheus(&query)));
        let cluster = self.cluster();
        let of_node = |(name, value): (String, f64)| {
            Some(Sample { node: cluster.find_node(&name)?.0, value })
        };
        Ok(samples.map(|samples| samples.into_iter().filter_map(of_node).collect()))
    }
}
