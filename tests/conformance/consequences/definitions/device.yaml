name: device-freed-by-old-pod
family: device
about: The replacement gets a claim of its own, and waits until the old pod's device is released.
objects:
- {node: a, devices: [big]}
- {node: b}
- {gpus: one-gpu}
- {deployment: infer, device: one-gpu}
steps:
- evict: {pods: [infer]}
---
name: device-none-free
family: device
about: The evicted pod's node is cordoned, and the only other device is in use.
objects:
- {node: a, devices: [big]}
- {node: b, devices: [big]}
- {node: c}
- {gpus: one-gpu}
- {deployment: infer, device: one-gpu, replicas: 2}
setup:
- apply: {objects: [{node: a, cordoned: true}]}
steps:
- evict: {pods: [infer@a]}
---
name: device-spare
family: device
about: Another node has a free device of the model that the claim selects.
objects:
- {node: a, devices: [big]}
- {gpus: big-gpu, model: big}
- {deployment: infer, device: big-gpu}
setup:
- apply: {objects: [{node: b, devices: [small, big]}]}
steps:
- drain: {nodes: [a]}
---
name: device-wrong-model
family: device
about: The free devices are not of the model that the claim selects.
objects:
- {node: a, devices: [big]}
- {node: b, devices: [small, small]}
- {gpus: big-gpu, model: big}
- {deployment: infer, device: big-gpu}
steps:
- drain: {nodes: [a]}
---
name: device-count-two
family: device
about: Six devices serve only two pods that need two each on one node.
objects:
- {node: a, devices: [big, big, big]}
- {node: b, devices: [big, big]}
- {node: c, devices: [big]}
- {gpus: two-gpus, count: 2}
- {deployment: train, device: two-gpus, replicas: 0}
steps:
- scale: {workload: Deployment shop/train, replicas: 3}
---
name: device-all
family: device
about: A request for all devices fails on a node where one is in use, and on a node with none.
objects:
- {node: a, devices: [big, big]}
- {node: b, devices: [small, big]}
- {node: c}
- {gpus: small-gpu, model: small}
- {gpus: all-gpus, count: All}
- {deployment: infer, device: small-gpu}
- {deployment: train, device: all-gpus, replicas: 0}
steps:
- scale: {workload: Deployment shop/train, replicas: 2}
---
name: device-cel-capacity
family: device
about: Two of four devices have 40Gi or more.
objects:
- node: a
  devices:
  - {capacity: {memory: {value: 16Gi}}}
  - {capacity: {memory: {value: 80Gi}}}
- node: b
  devices:
  - {capacity: {memory: {value: 40G}}}
  - {capacity: {memory: {value: 40Gi}}}
- gpus: roomy-gpu
  cel: device.capacity["gpu.example.com"].memory.compareTo(quantity("40Gi")) >= 0
- {deployment: infer, device: roomy-gpu, replicas: 0}
steps:
- scale: {workload: Deployment shop/infer, replicas: 4}
---
name: device-cel-semver
family: device
about: Versions compare by number, and a pre-release comes before its release. Two of four are in range.
objects:
- node: a
  devices:
  - {attributes: {firmware: {version: 1.9.0}}}
  - {attributes: {firmware: {version: 1.10.0}}}
  - {attributes: {firmware: {version: 2.0.0-rc.1}}}
  - {attributes: {firmware: {version: 2.0.0}}}
- gpus: recent-gpu
  cel: >-
    device.attributes["gpu.example.com"].firmware.isGreaterThan(semver("1.9.5")) &&
    device.attributes["gpu.example.com"].firmware.isLessThan(semver("2.0.0"))
- {deployment: infer, device: recent-gpu, replicas: 0}
steps:
- scale: {workload: Deployment shop/infer, replicas: 4}
---
name: device-cel-bind
family: device
about: One of three devices meets both conditions of a selector that uses cel.bind.
objects:
- node: a
  devices:
  - {attributes: {cores: {int: 32}, ecc: {bool: true}}}
  - {attributes: {cores: {int: 64}, ecc: {bool: false}}}
  - {attributes: {cores: {int: 64}, ecc: {bool: true}}}
- gpus: sound-gpu
  cel: cel.bind(gpu, device.attributes["gpu.example.com"], gpu.ecc && gpu.cores >= 64)
- {deployment: infer, device: sound-gpu, replicas: 0}
steps:
- scale: {workload: Deployment shop/infer, replicas: 3}
---
name: device-match-attribute
family: device
about: The first device has no partner on its NUMA node, so the claim takes the other two.
objects:
- node: a
  devices:
  - {attributes: {numa: {int: 0}}}
  - {attributes: {numa: {int: 1}}}
  - {attributes: {numa: {int: 1}}}
- {gpus: pair, count: 2, match: numa}
- {deployment: train, device: pair, replicas: 0}
steps:
- scale: {workload: Deployment shop/train, replicas: 1}
---
name: device-match-attribute-unmet
family: device
about: One node's devices differ in the attribute, and the other's both lack it.
objects:
- node: a
  devices:
  - {attributes: {numa: {int: 0}}}
  - {attributes: {numa: {int: 1}}}
- {node: b, devices: [big, big]}
- {gpus: pair, count: 2, match: numa}
- {deployment: train, device: pair, replicas: 0}
steps:
- scale: {workload: Deployment shop/train, replicas: 1}
---
name: device-first-available
family: device
about: The second pod falls back to the second model, and the third finds neither.
objects:
- {node: a, devices: [tiny, small, big]}
- {gpus: best-gpu, firstAvailable: [big, small]}
- {deployment: infer, device: best-gpu}
steps:
- scale: {workload: Deployment shop/infer, replicas: 3}
---
name: device-shared-claim-one-node
family: device
about: Replicas that share a claim must share its node, which has room for two. The other node stays empty.
objects:
- {node: a, cpu: 1, devices: [big]}
- {gpus: common, shared: true}
- {deployment: infer, sharedDevice: common}
setup:
- apply: {objects: [{node: b, devices: [big]}]}
steps:
- scale: {workload: Deployment shop/infer, replicas: 3}
---
name: device-shared-claim-drained
family: device
about: The shared claim is released once both old pods have stopped, and both replacements move.
objects:
- {node: a, devices: [big]}
- {gpus: common, shared: true}
- {deployment: infer, sharedDevice: common, replicas: 2}
setup:
- apply: {objects: [{node: b, devices: [big]}]}
steps:
- drain: {nodes: [a]}
---
name: device-admin-access
family: device
about: A claim with admin access gets a device that is in use, and does not keep it from the next user.
objects:
- {kind: Namespace, metadata: {name: $shop, labels: {resource.kubernetes.io/admin-access: "true"}}}
- {node: a, devices: [big]}
- {gpus: one-gpu}
- {gpus: inspect, request: {adminAccess: true}}
- {deployment: infer, device: one-gpu}
- {deployment: monitor, device: inspect, replicas: 0}
steps:
- scale: {workload: Deployment shop/monitor, replicas: 1}
- evict: {pods: [infer]}
---
name: device-class-missing
family: device
about: The claim names a DeviceClass that does not exist.
objects:
- {node: a, devices: [big]}
- {gpus: one-gpu, request: {deviceClassName: $absent}}
- {deployment: infer, device: one-gpu, replicas: 0}
steps:
- scale: {workload: Deployment shop/infer, replicas: 1}
---
name: device-selector-error
family: device
about: The selector fails on one node's device, which lacks the attribute. That keeps the pod off the other node too.
objects:
- {node: a, devices: [{attributes: {cores: {int: 64}}}]}
- {node: b, devices: [big]}
- gpus: fast-gpu
  cel: device.attributes["gpu.example.com"].cores >= 64
- {deployment: infer, device: fast-gpu, replicas: 0}
steps:
- scale: {workload: Deployment shop/infer, replicas: 1}
---
name: device-surge-stalls
family: device
about: The surge pod needs a device of its own, and the old pod keeps the only one.
objects:
- {node: a, devices: [big]}
- {node: b}
- {gpus: one-gpu}
- {deployment: infer, device: one-gpu}
steps:
- restart: {workload: Deployment shop/infer}
---
name: device-added-node
family: device
about: The added node has its model's two devices, both free, for three waiting pods.
objects:
- {node: a, devices: [big, big]}
- {gpus: one-gpu}
- {deployment: infer, device: one-gpu, replicas: 2}
steps:
- scale: {workload: Deployment shop/infer, replicas: 5}
- add: {like: a, count: 1}
---
name: device-failed-node-spare
family: device
about: The pod on the failed node keeps its device, and its replacement finds a spare.
objects:
- {node: a, devices: [big]}
- {gpus: one-gpu}
- {deployment: infer, device: one-gpu}
setup:
- apply: {objects: [{node: b, devices: [big]}]}
steps:
- fail: {nodes: [a]}
