name: gate-statefulset-max-unavailable
family: gate
about: The update takes two of four pods down at a time.
featureGates: {MaxUnavailableStatefulSet: true}
standsFor: v1.37.0
objects:
- {node: a}
- {node: b}
- {statefulset: db, at: [a, a, b, b], spec: {updateStrategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 2}}}}
steps:
- restart: {workload: StatefulSet shop/db}
---
name: gate-device-taint
family: gate
about: The only other device is tainted.
featureGates: {DRADeviceTaints: true}
objects:
- {node: a, devices: [big]}
- {node: b, devices: [{taints: [{key: example.com/worn, value: fan, effect: NoSchedule}]}]}
- {gpus: one-gpu}
- {deployment: infer, device: one-gpu}
steps:
- drain: {nodes: [a]}
---
name: gate-device-taint-tolerated
family: gate
about: The only other device is tainted, and the claim tolerates that.
featureGates: {DRADeviceTaints: true}
objects:
- {node: a, devices: [big]}
- {gpus: one-gpu, request: {tolerations: [{key: example.com/worn, operator: Equal, value: fan, effect: NoSchedule}]}}
- {deployment: infer, device: one-gpu}
setup:
- apply: {objects: [{node: b, devices: [{taints: [{key: example.com/worn, value: fan, effect: NoSchedule}]}]}]}
steps:
- drain: {nodes: [a]}
---
name: gate-device-partitions
family: gate
about: One half of a card is in use. The other half can be had, but the whole card cannot.
featureGates: {DRAPartitionableDevices: true}
objects:
- node: a
  counters: [{name: card, counters: {memory: {value: 80Gi}}}]
  devices:
  - attributes: {model: {string: whole}}
    consumesCounters: [{counterSet: card, counters: {memory: {value: 80Gi}}}]
  - &half
    attributes: {model: {string: half}}
    consumesCounters: [{counterSet: card, counters: {memory: {value: 40Gi}}}]
  - *half
- {gpus: whole-gpu, model: whole}
- {gpus: half-gpu, model: half}
- {deployment: infer, device: half-gpu}
- {deployment: train, device: whole-gpu, replicas: 0}
steps:
- scale: {workload: Deployment shop/train, replicas: 1}
- scale: {workload: Deployment shop/infer, replicas: 2}
---
name: gate-device-shares
family: gate
about: Two shares of 30Gi fit in a device of 80Gi, and a third does not.
featureGates: {DRAConsumableCapacity: true}
objects:
- {node: a, devices: [{allowMultipleAllocations: true, capacity: {memory: {value: 80Gi}}}]}
- {gpus: share, request: {capacity: {requests: {memory: 30Gi}}}}
- {deployment: infer, device: share}
steps:
- scale: {workload: Deployment shop/infer, replicas: 2}
- scale: {workload: Deployment shop/infer, replicas: 3}
