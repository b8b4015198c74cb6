//! Finds misspelt keys in a pod's spec. An API server would refuse them, and passing over one such
//! as `nodeselector` in silence would give a wrong answer.

use crate::InputError;
use crate::input::Document;
use crate::text::nearest;

const POD: &str = "activeDeadlineSeconds affinity automountServiceAccountToken containers \
    dnsConfig dnsPolicy enableServiceLinks ephemeralContainers hostAliases hostIPC hostNetwork \
    hostPID hostUsers hostname hostnameOverride imagePullSecrets initContainers nodeName \
    nodeSelector os overhead preemptionPolicy priority priorityClassName readinessGates \
    resourceClaims resources restartPolicy runtimeClassName schedulerName schedulingGates \
    schedulingGroup workloadRef \
    securityContext serviceAccount serviceAccountName setHostnameAsFQDN shareProcessNamespace \
    subdomain terminationGracePeriodSeconds tolerations topologySpreadConstraints volumes";
const CONTAINER: &str = "args command env envFrom image imagePullPolicy lifecycle livenessProbe \
    name ports readinessProbe resizePolicy resources restartPolicy restartPolicyRules \
    securityContext startupProbe stdin stdinOnce terminationMessagePath terminationMessagePolicy \
    tty volumeDevices volumeMounts workingDir";
const RESOURCES: &str = "claims limits requests";
const AFFINITY: &str = "nodeAffinity podAffinity podAntiAffinity";
const AFFINITY_SIDE: &str = "preferredDuringSchedulingIgnoredDuringExecution \
    requiredDuringSchedulingIgnoredDuringExecution";

/// A warning for each unknown key. It is no error, since a later Kubernetes may have added it.
pub(crate) fn unknown_in(workload: &Document) -> Vec<InputError> {
    let way: &[&str] = match workload.kind() {
        Some("Pod") => &["spec"],
        Some("CronJob") => &["spec", "jobTemplate", "spec", "template", "spec"],
        _ => &["spec", "template", "spec"],
    };
    unknown_in_spec(&way.iter().fold(workload.clone(), |outer, key| outer.get(key)))
}

pub(crate) fn unknown_in_spec(spec: &Document) -> Vec<InputError> {
    let mut objects = vec![(spec.clone(), POD), (spec.get("affinity"), AFFINITY)];
    objects.extend(AFFINITY.split(' ').map(|side| (spec.get("affinity").get(side), AFFINITY_SIDE)));
    for container in spec.get("containers").elements().chain(spec.get("initContainers").elements())
    {
        objects.extend([(container.clone(), CONTAINER), (container.get("resources"), RESOURCES)]);
    }
    objects.iter().flat_map(|(object, known)| unknown_keys(object, known)).collect()
}

fn unknown_keys(object: &Document, known: &str) -> impl Iterator<Item = InputError> {
    let keys = object.value().as_object().into_iter().flat_map(|entries| entries.keys());
    keys.filter(move |key| !known.split(' ').any(|known| known == *key)).map(move |key| {
        let hint = nearest(key, known.split(' ')).map(|meant| format!("; did you mean `{meant}`?"));
        object.get(key).error(format_args!(
            "this key is unknown and has no effect{}",
            hint.unwrap_or_default()
        ))
    })
}
