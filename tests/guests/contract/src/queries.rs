//! The WIT's `host`, `cluster`, `matching` and `objects`.

use kubetrial_guest::prelude::*;
use kubetrial_guest::values::{NodeSelectorTerm, TermKind};
use kubetrial_guest::{FitRule, Labels, ReadCause, Requirement};

use crate::fields::minute;
use crate::{nodes, pod};

fn set(nodes: &[Node]) -> NodeSet {
    nodes.into()
}

fn webs(handle: &Handle) -> [Pod; 2] {
    ["shop/web-0", "shop/web-1"].map(|key| pod(handle, key))
}

pub fn host(handle: &Handle) {
    assert_eq!(handle.now(), minute(60));
    assert_ne!(handle.random(), handle.random());
    assert!(!handle.instance_id().is_empty());
}

pub fn cluster(handle: &Handle) -> Result<()> {
    let ([a, _, c], webs, is_web) = (nodes(handle), webs(handle), Selector::parse("app=web")?);
    assert_eq!([handle.node_count(), handle.pod_count()], [3, 8]);
    assert_eq!(handle.pods_on(&[a]), webs[..1]);
    assert_eq!(handle.pods_owned_by("uid-web"), webs);
    assert_eq!(handle.replicas(&[webs[0], pod(handle, "shop/low")]), [2, 0]);
    assert_eq!(handle.select_pods(&is_web, None), webs);
    assert_eq!(handle.select_pods(&is_web, Some("default")), []);
    assert_eq!(is_web.matches_each(&[webs[0], pod(handle, "shop/low")]), [true, false]);
    assert!(Selector::parse("app in").is_err());
    assert_eq!(Selector::parse("zone=east")?.nodes(), set(&[a, c]));
    assert!(Selector::parse("tier=gold")?.matches_namespace("shop"));
    let image = handle.find_image("web:1").context("the image")?;
    assert_eq!((image.nodes, image.size_bytes), (set(&[a]), 1000));
    let budget = &handle.budgets_of(webs[0])[0];
    assert_eq!((&*budget.name, budget.allowed, budget.selects_all), ("web", 1, false));
    assert_eq!(handle.priority_of_class("high")?, 900);
    assert_eq!(handle.priority_of_threshold(Some(5), "high")?, 5);
    assert!(handle.priority_of_class("missing").is_err());
    Ok(())
}

pub fn matching(handle: &Handle) -> Result<()> {
    let ([a, b, c], [web, sibling]) = (nodes(handle), webs(handle));
    assert_eq!(handle.tolerated_nodes(web, Effects::HARD), set(&[a, c]));
    assert_eq!(handle.untolerated_taints(web, b)[0].key, "dedicated");
    assert!(handle.tolerates(web, "spot", "any", Effect::NoExecute));
    assert_eq!(handle.affine_nodes(web), set(&[a, c]));
    let mut west = NodeSelectorTerm::default();
    west.match_expressions.push(Requirement::new("zone", "In", &["west"]));
    assert_eq!(handle.nodes_matching(&vec![west].into())?, set(&[b]));

    let misfits = [a, b, c].map(|node| handle.node_fit(web, node).err().map(|it| it.rule));
    assert_eq!(misfits, [None, Some(FitRule::Unschedulable), Some(FitRule::AntiAffinity)]);
    let all = handle.all_nodes();
    assert!(handle.fits_any_node(web, &all) && !handle.fits_any_other_node(web, &all));
    assert_eq!(handle.anti_affinity_rivals(web), [sibling]);
    assert_eq!(handle.term_namespaces(web, 0), ["shop"]);
    assert!(handle.term_matches(web, 0, sibling));

    let target = &handle.affinity_targets(web)[0];
    assert!(target.kind == TermKind::RequiredAntiAffinity && target.matches_subject);
    assert_eq!((&*target.pods, &*target.nodes), (&[sibling][..], &[c][..]));
    assert_eq!(handle.affinity_holders(sibling)[0].pods, [web]);
    let summary = handle.affinity_summary(web);
    assert_eq!((&*summary.targets[0].pods, summary.preferred.len()), (&[sibling][..], 0));
    let zones = handle.topology("zone");
    let east = zones.domain_of(a).context("a zone")?;
    assert_eq!((&*zones.value(east), zones.nodes_in(east)), ("east", &[a, c][..]));
    assert_eq!(handle.count_by_domain(&"app=web".parse()?, "shop", "zone", &all), [(east, 2)]);
    Ok(())
}

#[derive(Debug, Deserialize)]
struct Object {
    kind: String,
    #[serde(default)]
    data: Labels,
}

pub fn objects(handle: &Handle) -> Result<()> {
    assert_eq!(webs(handle)[0].object::<Object>()?.kind, "Pod");
    assert_eq!(nodes(handle)[0].object::<Object>()?.kind, "Node");
    let find = |kind, name| handle.find_object::<Object>(kind, "shop", name);
    assert_eq!(find("ConfigMap", "settings")?.context("it")?.data.get("mode"), Some("strict"));
    assert!(find("ConfigMap", "missing")?.is_none());
    assert_eq!(find("Service", "any").err().map(|it| it.cause), Some(ReadCause::NotInDump));
    let services = handle.services_of::<Object>(webs(handle)[0]);
    assert_eq!(services.err().map(|it| it.cause), Some(ReadCause::NotInDump));
    assert_eq!(handle.list_objects::<Object>("ConfigMap", None, &Selector::default())?.len(), 1);
    Ok(())
}
