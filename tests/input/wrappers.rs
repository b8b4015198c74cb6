//! Policies and scheduler configurations, inside whatever they are kept in.

use kubetrial::scheduler::Config;
use kubetrial::{Host, Point};
use serde_json::{Value, json};
use support::assert_says;

use crate::draining::{deschedule, evicted, objects, policy};

fn with_policy(policy: impl ToString) -> support::Run {
    let scratch = support::Scratch::default();
    deschedule(&scratch.write("dump.json", json!(objects()).to_string()), policy)
}

fn values() -> Value {
    json!({"kind": "Deployment", "deschedulerPolicy": {"profiles": policy()["profiles"]}})
}

fn helm_release(values: Value) -> Value {
    json!({
        "apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease",
        "metadata": {"name": "descheduler"}, "spec": {"values": values},
    })
}

#[test]
fn a_policy_is_found_at_any_depth_and_the_report_says_where() {
    let as_text = |value: Value| serde_saphyr::to_string(&value).unwrap();
    let argo =
        json!({"kind": "Application", "spec": {"source": {"helm": {"values": as_text(values())}}}});
    let config_map = json!({"kind": "ConfigMap", "data": {"policy.yaml": as_text(policy())}});
    for (wrapper, place) in [
        (values(), "deschedulerPolicy"),
        (helm_release(values()), "spec.values.deschedulerPolicy"),
        (argo, "spec.source.helm.values"),
        (json!({"extraObjects": [config_map]}), "extraObjects[0].data.policy.yaml"),
    ] {
        // In YAML, embedded text has lines of the file.
        let yaml = as_text(wrapper.clone());
        let is_start = |line: &str| line.contains("deschedulerPolicy") || line.contains("v1alpha2");
        let line = format!("line {}", yaml.lines().position(is_start).unwrap() + 1);
        for (text, place) in [(wrapper.to_string(), place), (yaml, &line)] {
            let report = with_policy(text).exits(0).json();
            assert_eq!(evicted(&report), ["shop/web"], "{place}");
            assert_says(&report["warnings"][0], place);
        }
    }
}

#[test]
fn text_from_a_windows_file_is_found_in_a_config_map() {
    for text in [format!("{:#}", policy()), serde_saphyr::to_string(&policy()).unwrap()] {
        let text = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let report = with_policy(json!({"kind": "ConfigMap", "data": {"p": text}})).exits(0).json();
        assert_eq!(evicted(&report), ["shop/web"]);
    }
}

#[test]
fn what_lacks_part_of_the_policy_is_told_how_to_get_it() {
    let leaning = json!({"deschedulerPolicy": {"maxNoOfPodsToEvictTotal": 5}});
    assert_says(with_policy(leaning).exits(2).stderr, "helm template");
    assert_says(with_policy(json!({"replicas": 2})).exits(2).stderr, "helm template");
    assert_says(with_policy(helm_release(json!({}))).exits(2).stderr, "helm template");
    let operators = json!({
        "apiVersion": "operator.openshift.io/v1", "kind": "KubeDescheduler",
        "metadata": {"name": "cluster"}, "spec": {"profiles": ["AffinityAndTaints"]},
    });
    assert_says(with_policy(operators).exits(2).stderr, "if an operator does, save the ConfigMap");
}

#[test]
fn two_candidates_are_both_named() {
    let error = with_policy(json!({"prod": values(), "test": values()})).exits(2).stderr;
    assert_says(&error, "prod.deschedulerPolicy");
    assert_says(&error, "test.deschedulerPolicy");
}

#[test]
fn the_copy_that_kubectl_apply_leaves_is_no_candidate() {
    let mut release = helm_release(values());
    release["metadata"]["annotations"] =
        json!({"kubectl.kubernetes.io/last-applied-configuration": release.to_string()});
    assert_eq!(evicted(&with_policy(release).exits(0).json()), ["shop/web"]);
}

#[test]
fn a_schedulers_configuration_is_found_by_the_same_rule() {
    let text = "
kind: ClusterConfig
spec:
  files:
    - content: |
        apiVersion: kubescheduler.config.k8s.io/v1
        kind: KubeSchedulerConfiguration
        profiles: [{plugins: {score: {disabled: [{name: '*'}], enabled: [{name: ImageLocality}]}}}]";
    let scorers = Config::from_yaml(text).unwrap().enabled(&Host::new().unwrap(), Point::Score);
    assert_eq!(scorers.unwrap(), ["ImageLocality"]);
    assert_says(Config::from_yaml(&text.replace("profiles", "profils")).unwrap_err(), "line 8");
    assert_says(Config::from_yaml("replicas: 2").unwrap_err(), "replicas");
}
