"""The bundled scheduler plugins as a third party's: a file of their own, with other names."""

import json
from pathlib import Path

WEIGHTS = {
    "SchedulingGates": 1,
    "PrioritySort": 1,
    "NodeUnschedulable": 1,
    "NodeName": 1,
    "TaintToleration": 3,
    "NodeAffinity": 2,
    "NodePorts": 1,
    "NodeResourcesFit": 1,
    "VolumeRestrictions": 1,
    "NodeVolumeLimits": 1,
    "VolumeBinding": 1,
    "VolumeZone": 1,
    "PodTopologySpread": 2,
    "InterPodAffinity": 2,
    "DefaultPreemption": 1,
    "NodeResourcesBalancedAllocation": 1,
    "ImageLocality": 1,
    "DefaultBinder": 1,
}


def other(name: str) -> str:
    """Of the same length, so that the component stays whole."""
    return "X" + name[1:]


def write(bundle: Path, folder: Path) -> tuple[Path, Path]:
    """Returns the component, and a configuration that enables it as the default profile."""
    component = bundle.read_bytes()
    for name in WEIGHTS:
        component = component.replace(name.encode(), other(name).encode())
    enabled = [{"name": other(name), "weight": it} for name, it in WEIGHTS.items()]
    points = {"multiPoint": {"disabled": [{"name": "*"}], "enabled": enabled}}
    config = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "profiles": [{"plugins": points}],
    }
    plugin_file, config_file = folder / "renamed.wasm", folder / "renamed.json"
    plugin_file.write_bytes(component)
    config_file.write_text(json.dumps(config))
    return plugin_file, config_file
