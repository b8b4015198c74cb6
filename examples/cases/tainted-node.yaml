description: A pod leaves a node whose taint it does not tolerate
plugin: RemovePodsViolatingNodeTaints
args: {excludedTaints: [keep]}
cluster:
  - {kind: Node, metadata: {name: a}, spec: {taints: [{key: drain, effect: NoSchedule}]}}
  - {kind: Node, metadata: {name: b}, spec: {taints: [{key: keep, effect: NoSchedule}]}}
  - kind: Pod
    metadata: {name: web-0, namespace: shop, ownerReferences: [{kind: StatefulSet, name: web}]}
    spec: {nodeName: a}
  - kind: Pod
    metadata: {name: web-1, namespace: shop, ownerReferences: [{kind: StatefulSet, name: web}]}
    spec: {nodeName: b}
expect:
  evictions: [shop/web-0]
