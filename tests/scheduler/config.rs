//! KubeSchedulerConfiguration: what is merged, what is refused, and how that is said.

use kubetrial::scheduler::{Config, PlacementStatus, Report, Scheduler};
use kubetrial::{Cluster, Point};
use serde_json::json;
use support::assert_says;

use crate::fixtures::{HOST, With, cluster, config, landings, node, pod, running};

/// One node is empty and the other half full.
fn uneven() -> Cluster {
    cluster([node("empty", 8), node("half", 8), running("old", 4, "half"), pod("web", 1)])
}

fn run(config: &Config) -> kubetrial::Result<Report> {
    Scheduler::new(&HOST, config).explain().run(&uneven())
}

fn with_plugins(plugins: &str) -> Report {
    run(&config(&format!("profiles: [{{plugins: {plugins}}}]")).unwrap()).unwrap()
}

#[test]
fn a_faulty_configuration_is_refused_with_the_place_and_the_way_out() {
    let profile = |rest: &str| format!("profiles:\n- schedulerName: main\n  {rest}");
    let extender = |rest: &str| format!("extenders:\n- urlPrefix: http://127.0.0.1/x\n  {rest}");
    let cases = [
        (
            profile("pluginconfig: []"),
            vec!["line 5", "profiles[0].pluginconfig", "did you mean `pluginConfig`?"],
        ),
        (profile("plugins: {scoring: {}}"), vec!["line 5", "unknown field `scoring`"]),
        (
            profile("plugins: {score: {enabled: [{name: ImageLocality, weight: heavy}]}}"),
            vec!["enabled[0].weight"],
        ),
        (
            profile("plugins:\n    score:\n      enabled:\n      - name: ImageLocalty"),
            vec![
                "line 8",
                "plugins.score.enabled[0].name",
                "profile \"main\"",
                "did you mean ImageLocality?",
            ],
        ),
        (
            profile("plugins: {multiPoint: {enabled: [{name: NetworkOverhead}]}}"),
            vec!["no plugin named", "--plugin"],
        ),
        (
            profile("plugins: {multiPoint: {enabled: [{name: PodLifeTime}]}}"),
            vec!["no scheduler extension point"],
        ),
        (
            profile("plugins: {filter: {enabled: [{name: ImageLocality}]}}"),
            vec!["not a filter plugin", "under score"],
        ),
        (
            profile("plugins: {filter: {enabled: [{name: NodeName}, {name: NodeName}]}}"),
            vec!["enabled[1]", "twice"],
        ),
        (
            profile("plugins: {postBind: {enabled: [{name: DynamicResources}]}}"),
            vec!["not a postBind plugin"],
        ),
        (
            profile("plugins: {score: {enabled: [{name: ImageLocality, weight: -1}]}}"),
            vec!["line 5", "the weight of ImageLocality takes the total below 0"],
        ),
        (profile("plugins: {queueSort: {disabled: [{name: '*'}]}}"), vec!["exactly one QueueSort"]),
        (
            profile("plugins: {multiPoint: {disabled: [{name: DefaultBinder}]}}"),
            vec!["at least one Bind"],
        ),
        (
            profile("pluginConfig: [{name: NodeAffinity}, {name: NodeAffinity}]"),
            vec!["NodeAffinity has args twice"],
        ),
        (
            profile(
                "pluginConfig:\n  - name: NodeResourcesFit\n    args:\n      scoringStrategi: {}",
            ),
            vec![
                "line 8",
                "profile \"main\", args of NodeResourcesFit",
                "did you mean `scoringStrategy`?",
            ],
        ),
        (profile("percentageOfNodesToScore: 101"), vec!["line 5", "101 is not between 0 and 100"]),
        (profile("\n- schedulerName: main"), vec!["profiles[1].schedulerName", "the same name"]),
        (profile("\n- plugins: {}"), vec!["profiles[1].schedulerName", "needs a schedulerName"]),
        ("percentageOfNodesToScore: -1".into(), vec!["line 3", "-1 is not between"]),
        ("parallelism: 0".into(), vec!["parallelism", "above 0"]),
        ("podInitialBackoffSeconds: 11".into(), vec!["podMaxBackoffSeconds"]),
        (
            "extenders: [{urlPrefix: 'localhost:80'}]".into(),
            vec!["extenders[0].urlPrefix", "not an http"],
        ),
        (extender("prioritizeVerb: p"), vec!["extenders[0].weight", "above 0"]),
        (extender("httpTimeout: soon"), vec!["line 5", "not a duration"]),
        (extender("managedResources: [{name: cpu}]"), vec!["not the name of an extended resource"]),
        (extender("managedResources: [{name: A_b/c}]"), vec!["not the name of an extended"]),
        ("extenders: [{filterVerb: f}]".into(), vec!["urlPrefix", "not an http"]),
        (
            extender("managedResources: [{name: a.io/b}, {name: a.io/b}]"),
            vec!["a.io/b is managed twice"],
        ),
        (
            extender("bindVerb: b\n- {urlPrefix: 'http://127.0.0.1', bindVerb: b}"),
            vec!["extenders[1]", "only one"],
        ),
        (extender("tlsConfig: {caData: '!'}"), vec!["line 5", "extenders[0].tlsConfig.caData"]),
    ];
    for (body, phrases) in cases {
        let error = config(&body).and_then(|config| run(&config)).expect_err(&body);
        phrases.into_iter().for_each(|phrase| assert_says(&error, phrase));
    }
    let old = Config::from_yaml(
        "apiVersion: kubescheduler.config.k8s.io/v1beta3\nkind: KubeSchedulerConfiguration",
    );
    assert_says(old.unwrap_err(), "use kubescheduler.config.k8s.io/v1");
}

#[test]
fn what_kube_scheduler_accepts_is_accepted_and_a_name_that_does_nothing_gets_a_warning() {
    let config = config(
        "
leaderElection: {leaderElect: false}
clientConnection: {kubeconfig: /etc/kubernetes/scheduler.conf, qps: 50}
extenders:
profiles:
- plugins:
    preScore: {enabled: [{name: TaintToleration}], disabled: }
    preBind: {enabled: [{name: VolumeBinding}]}
    multiPoint: {enabled: [{name: ImageLocality, weight: -1}]}
    filter: {enabled: [{name: NodeVolumeLimits}], disabled: [{name: NodePort}]}
  pluginConfig:
  - {name: DynamicResources, args: {filterTimeout: 10s}}
  - name: InterPodAffinity
    args: {apiVersion: kubescheduler.config.k8s.io/v1, kind: InterPodAffinityArgs}
",
    );
    let report = run(&config.unwrap()).unwrap();
    assert_eq!(landings(&report), ["web empty"]);
    assert_eq!(report.not_modelled, [""; 0]);
    assert_says(report.warnings.concat(), "\"NodePort\" has no effect; did you mean NodePorts?");
}

#[test]
fn an_extender_that_only_has_a_resource_ignored_needs_no_url() {
    let body = "extenders: [{managedResources: [{name: a.io/gpu, ignoredByScheduler: true}]}]";
    let containers = json!([{"resources": {"requests": {"a.io/gpu": 1}}}]);
    let cluster = cluster([node("a", 1), pod("web", 0).with("spec/containers", containers)]);
    let report = Scheduler::new(&HOST, &config(body).unwrap()).run(&cluster).unwrap();
    assert_eq!(landings(&report), ["web a"]);
}

#[test]
fn a_null_in_args_reaches_the_plugin() {
    let body = "profiles: [{pluginConfig: [{name: NodeAffinity, args: {addedAffinity: }}]}]";
    let report = run(&config(body).unwrap()).unwrap();
    let plugin = report.plugins.iter().find(|usage| usage.plugin == "NodeAffinity").unwrap();
    assert_eq!(json!(plugin)["args"], json!({"addedAffinity": null}));
    let misspelt = config(&body.replace("addedAffinity", "addAffinity")).unwrap();
    assert_says(run(&misspelt).unwrap_err(), "did you mean `addedAffinity`?");
}

#[test]
fn weights_and_order_merge_as_in_kube_scheduler() {
    let (taints, fit, balance, images) =
        ("TaintToleration", "NodeResourcesFit", "NodeResourcesBalancedAllocation", "ImageLocality");
    let cases = [
        ("{}", vec![taints, fit, balance, images], Some(300)),
        (
            "{multiPoint: {enabled: [{name: TaintToleration}]}}",
            vec![taints, fit, balance, images],
            Some(100),
        ),
        (
            "{multiPoint: {disabled: [{name: TaintToleration}],
                           enabled: [{name: TaintToleration, weight: 4}]}}",
            vec![fit, balance, images, taints],
            Some(400),
        ),
        (
            "{multiPoint: {enabled: [{name: TaintToleration, weight: 4}]},
              score: {enabled: [{name: ImageLocality}, {name: TaintToleration, weight: 7}]}}",
            vec![images, taints, fit, balance],
            Some(700),
        ),
        (
            "{multiPoint: {disabled: [{name: TaintToleration}]},
              score: {enabled: [{name: TaintToleration}]}}",
            vec![fit, balance, images, taints],
            Some(100),
        ),
        (
            "{score: {disabled: [{name: '*'}], enabled: [{name: ImageLocality}]}}",
            vec![images],
            None,
        ),
    ];
    for (plugins, scorers, taint_score) in cases {
        let explanation = with_plugins(plugins).placements.remove(0).explanation.unwrap();
        assert_eq!(explanation.scorers, scorers, "{plugins}");
        assert_eq!(explanation.score("empty", taints), taint_score, "{plugins}");
    }
}

#[test]
fn a_pod_is_scheduled_by_the_profile_that_it_names_or_not_at_all() {
    let config = config(
        "
profiles:
- schedulerName: default-scheduler
- schedulerName: packer
  plugins: {score: {disabled: [{name: NodeResourcesBalancedAllocation}]}}
  pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated}}}]
",
    );
    let by = |name: &str, scheduler: &str| pod(name, 1).with("spec/schedulerName", scheduler);
    let pods = [by("a", "volcano"), by("b", "packer"), pod("c", 1)];
    let cluster = cluster(
        [node("empty", 8), node("half", 8), running("old", 4, "half")].into_iter().chain(pods),
    );
    let report = Scheduler::new(&HOST, &config.unwrap()).run(&cluster).unwrap();
    assert_eq!(landings(&report), ["b half", "c empty", "a -"]);
    let foreign = report.placement("default/a").unwrap();
    assert_eq!((foreign.status, foreign.attempts), (PlacementStatus::OtherScheduler, 0));
    assert_eq!(foreign.not_modelled, ["the scheduler \"volcano\""]);
}

#[test]
fn a_configuration_built_in_code_delivers_args_and_is_checked_like_a_file() {
    let bare = Config::empty().queue_sort("PrioritySort").bind("DefaultBinder");
    let spreading = bare
        .clone()
        .at("NodeResourcesFit", [Point::PreFilter, Point::Filter, Point::PreScore, Point::Score]);
    assert_eq!(spreading.enabled(&HOST, Point::Filter).unwrap(), ["NodeResourcesFit"]);
    assert_eq!(landings(&run(&spreading).unwrap()), ["web empty"]);
    let packing =
        spreading.args("NodeResourcesFit", json!({"scoringStrategy": {"type": "MostAllocated"}}));
    assert_eq!(landings(&run(&packing).unwrap()), ["web half"]);

    assert_says(run(&Config::empty().bind("DefaultBinder")).unwrap_err(), "exactly one QueueSort");
    assert_says(run(&Config::empty().queue_sort("PrioritySort")).unwrap_err(), "at least one Bind");
    assert_says(run(&bare.clone().filter("NodePort")).unwrap_err(), "did you mean NodePorts?");
    assert_says(
        run(&bare.clone().at("NodePorts", [Point::Balance])).unwrap_err(),
        "a point of the descheduler",
    );
    assert_says(run(&bare.args("NodePorts", [1])).unwrap_err(), "must be an object");
}

#[test]
fn a_default_plugin_can_be_taken_out() {
    let cluster = cluster([node("small", 1), pod("large", 2)]);
    let place = |config| landings(&Scheduler::new(&HOST, &config).run(&cluster).unwrap());
    assert_eq!(place(Config::default()), ["large -"]);
    assert_eq!(place(Config::default().without_plugin("NodeResourcesFit")), ["large small"]);
}
