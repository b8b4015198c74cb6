//! The descheduler's points, and the WIT's `evictor`.

use kubetrial_guest::prelude::*;

use crate::{Contract, called, fields, nodes, pod, queries};

impl Deschedule for Contract {
    fn deschedule(&mut self, handle: &Handle, given: &[Node]) -> Result<()> {
        called(handle, "deschedule");
        assert_eq!(given, nodes(handle));
        let web = pod(handle, "shop/web-0");
        fields::numbers_of_web(web, given[0])?;
        fields::spec_of_web(web);
        fields::status_of_web(web);
        fields::of_nodes(nodes(handle))?;
        queries::host(handle);
        queries::cluster(handle)?;
        queries::matching(handle)?;
        queries::objects(handle)?;

        assert_eq!(handle.metrics_providers(), ["KubernetesMetrics"]);
        assert_eq!(handle.explained_pod(), Some(web));
        handle.remark(web, || "a remark");
        handle.note("a note");
        Ok(())
    }
}

impl Balance for Contract {
    fn balance(&mut self, handle: &Handle, _: &[Node]) -> Result<()> {
        called(handle, "balance");
        let (evictor, [.., c]) = (handle.evictor(), nodes(handle));
        let [web, sibling, low] =
            ["shop/web-0", "shop/web-1", "shop/low"].map(|it| pod(handle, it));
        assert_eq!(evictor.allowed(&[web, sibling, low]), [web, sibling]);
        assert_eq!(evictor.evict(low, Aim::Move, "no").cause(), Some(Cause::Protected));

        // What was read before an eviction must not be served after it.
        let read = || (c.requested(Resource::PODS), sibling.is_removed());
        let revision = handle.revision();
        assert_eq!(read(), (2, false));
        assert!(evictor.evict(sibling, Aim::Restart, "a reason").is_evicted());
        assert_eq!(read(), (1, true));
        assert!(handle.revision() > revision);
        assert_eq!(evictor.evict(web, Aim::Move, "no").cause(), Some(Cause::Budget));

        // It lacks the grant, so this is the one failure in the report.
        assert!(handle.query_prometheus("up").is_err());
        Ok(())
    }
}

impl EvictorFilter for Contract {
    fn filter(&mut self, handle: &Handle, _: Pod) -> Result<Verdict> {
        called(handle, "evictor-filter");
        Ok(Verdict::Allow)
    }
}

impl PreEvictionFilter for Contract {
    fn pre_eviction_filter(&mut self, handle: &Handle, pod: Pod) -> Result<Verdict> {
        called(handle, "pre-eviction-filter");
        Ok(if pod.name() == "low" { Verdict::keep("is low") } else { Verdict::Allow })
    }
}
