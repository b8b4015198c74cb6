name: volume-single-pod-surge
family: volume
about: The surge pod cannot have the ReadWriteOncePod claim while the old pod does.
objects:
- {node: a}
- {node: b}
- {volume: ledger, mode: ReadWriteOncePod}
- {deployment: books, claims: [ledger], at: [a]}
steps:
- restart: {workload: Deployment shop/books}
---
name: volume-single-pod-evicted
family: volume
about: The replacement gets the ReadWriteOncePod claim once the old pod has stopped.
objects:
- {node: a}
- {node: b}
- {volume: ledger, mode: ReadWriteOncePod}
- {deployment: books, claims: [ledger], at: [a]}
steps:
- evict: {pods: [books]}
---
name: volume-attach-limit
family: volume
about: The only other node can attach no more disks.
objects:
- {node: a, attachLimit: 4, cordoned: true}
- {node: b, attachLimit: 2}
- {volume: data-db-0}
- {volume: data-db-1}
- {volume: data-db-2}
- {statefulset: db, storage: disk, at: [b, b, a]}
steps:
- evict: {pods: [db-2]}
---
name: volume-local-spares
family: volume
about: New claims wait for their pods and bind to static local volumes. There are two spares for three new pods.
objects:
- {node: a}
- {node: b}
- {node: c}
- {volume: data-db-0, storage: local, localTo: a}
- {volume: spare-1, storage: local, localTo: b, claimed: false}
- {volume: spare-2, storage: local, localTo: c, claimed: false}
- {statefulset: db, storage: local, at: [a], spec: {podManagementPolicy: Parallel}}
steps:
- scale: {workload: StatefulSet shop/db, replicas: 4}
---
name: volume-provisioned-pins-zone
family: volume
about: The new pod's volume is made in the only zone with room. After a drain the pod cannot leave that zone.
objects:
- {node: a1, zone: a}
- {node: b1, zone: b}
- {storageClass: disk}
- {deployment: filler, cpu: 4, at: [b1]}
- {statefulset: db, storage: disk, replicas: 0}
steps:
- scale: {workload: StatefulSet shop/db, replicas: 1}
- scale: {workload: Deployment shop/filler, replicas: 0}
- drain: {nodes: [a1]}
---
name: volume-provisioned-zone-has-room
family: volume
about: The same, but the volume's zone has a second node.
objects:
- {node: a1, zone: a}
- {node: a2, zone: a}
- {node: b1, zone: b}
- {storageClass: disk}
- {deployment: filler, cpu: 4, at: [a2, b1]}
- {statefulset: db, storage: disk, replicas: 0}
steps:
- scale: {workload: StatefulSet shop/db, replicas: 1}
- scale: {workload: Deployment shop/filler, replicas: 0}
- drain: {nodes: [a1]}
---
name: volume-allowed-topologies
family: volume
about: The class provisions in one zone, which has room for two of three pods.
objects:
- {node: a1, zone: a}
- {node: b1, zone: b, cpu: 1}
- {storageClass: disk, zones: [b]}
- {statefulset: db, storage: disk, replicas: 0, spec: {podManagementPolicy: Parallel}}
steps:
- scale: {workload: StatefulSet shop/db, replicas: 3}
---
name: volume-capacity-one-node
family: volume
about: Only one node's zone has storage enough for a claim, and that node has room for two of three pods.
objects:
- {node: a1, zone: a}
- {node: b1, zone: b}
- {node: c1, zone: c, cpu: 1}
- {storageClass: disk, capacity: {a: 5Gi, b: 9Gi, c: 100Gi}}
- {statefulset: db, storage: disk, replicas: 0, spec: {podManagementPolicy: Parallel}}
steps:
- scale: {workload: StatefulSet shop/db, replicas: 3}
---
name: volume-capacity-none
family: volume
about: Two zones report too little storage, and the third reports none.
objects:
- {node: a1, zone: a}
- {node: b1, zone: b}
- {node: c1, zone: c}
- {storageClass: disk, capacity: {a: 5Gi, b: 9Gi}}
- {statefulset: db, storage: disk, replicas: 0}
steps:
- scale: {workload: StatefulSet shop/db, replicas: 1}
---
name: volume-ephemeral-provisioned
family: volume
about: The replacement gets a claim of its own, so the old volume's zone does not hold it.
objects:
- {node: a1, zone: a}
- {storageClass: disk}
- {deployment: build, scratch: disk}
setup:
- apply: {objects: [{node: b1, zone: b}]}
steps:
- drain: {nodes: [a1]}
---
name: volume-ephemeral-few-spares
family: volume
about: Each pod's ephemeral claim needs a static volume. There are two for three pods.
objects:
- {node: a}
- {node: b}
- {storageClass: local, static: true}
- {spare: one, storage: local, localTo: a}
- {spare: two, storage: local, localTo: b}
- {deployment: build, scratch: local, replicas: 0}
steps:
- scale: {workload: Deployment shop/build, replicas: 3}
---
name: volume-static-size
family: volume
about: A claim takes a volume of its size or larger, but no smaller one.
objects:
- {node: a}
- {node: b}
- {storageClass: local, static: true}
- {spare: small, storage: local, localTo: a, size: 10G}
- {spare: exact, storage: local, localTo: a, size: 10Gi}
- {spare: large, storage: local, localTo: b, size: 20Gi}
- {statefulset: db, storage: local, replicas: 0, spec: {podManagementPolicy: Parallel}}
steps:
- scale: {workload: StatefulSet shop/db, replicas: 3}
---
name: volume-static-access-mode
family: volume
about: A volume must list the claim's access mode. ReadWriteMany does not stand in for ReadWriteOnce.
objects:
- {node: a}
- {storageClass: disk, static: true}
- {spare: once}
- {spare: many, mode: ReadWriteMany}
- {spare: read-only, mode: ReadOnlyMany}
- {statefulset: db, storage: disk, replicas: 0, spec: {podManagementPolicy: Parallel}}
steps:
- scale: {workload: StatefulSet shop/db, replicas: 3}
---
name: volume-static-selector
family: volume
about: Two of four volumes have the label that the claims select.
objects:
- {node: a}
- {storageClass: disk, static: true}
- {spare: fast-1, labels: {tier: fast}}
- {spare: fast-2, labels: {tier: fast}}
- {spare: slow, labels: {tier: slow}}
- {spare: unlabelled}
- statefulset: db
  storage: disk
  claim: {selector: {matchLabels: {tier: fast}}}
  replicas: 0
  spec: {podManagementPolicy: Parallel}
steps:
- scale: {workload: StatefulSet shop/db, replicas: 3}
---
name: volume-immediate-static
family: volume
about: The new claim is bound to the static volume at once, and the pod follows it.
objects:
- {node: a}
- {node: b}
- {storageClass: local, static: true, immediate: true}
- {spare: one, storage: local, localTo: b}
- {statefulset: db, storage: local, replicas: 0}
steps:
- scale: {workload: StatefulSet shop/db, replicas: 1}
---
name: volume-immediate-none
family: volume
about: The new claim finds no volume, so its pod waits and the next is not made.
objects:
- {node: a}
- {storageClass: local, static: true, immediate: true}
- {statefulset: db, storage: local, replicas: 0}
steps:
- scale: {workload: StatefulSet shop/db, replicas: 2}
---
name: volume-immediate-one-zone
family: volume
about: Volumes are made at once in the class's only zone, which has room for two of three pods.
objects:
- {node: a1, zone: a}
- {node: b1, zone: b, cpu: 1}
- {storageClass: disk, immediate: true, zones: [b]}
- {statefulset: db, storage: disk, replicas: 0, spec: {podManagementPolicy: Parallel}}
steps:
- scale: {workload: StatefulSet shop/db, replicas: 3}
---
name: volume-claim-missing
family: volume
about: The pod names a claim that does not exist.
objects:
- {node: a}
- {deployment: books, claims: [absent], replicas: 0}
steps:
- scale: {workload: Deployment shop/books, replicas: 1}
---
name: volume-default-class
family: volume
about: Claims that name no class get the default one, whose zone has room for two of three pods.
exclusive: true
objects:
- {node: a1, zone: a}
- {node: b1, zone: b, cpu: 1}
- {storageClass: standard, default: true, zones: [b]}
- {storageClass: disk}
- {statefulset: db, claim: {}, replicas: 0, spec: {podManagementPolicy: Parallel}}
steps:
- scale: {workload: StatefulSet shop/db, replicas: 3}
---
name: volume-attach-shared-claim
family: volume
about: Two pods share a claim, which counts once. So a second disk can be attached, but no third.
objects:
- {node: a, attachLimit: 2}
- {volume: assets, mode: ReadWriteMany}
- {volume: journal}
- {volume: index}
- {deployment: web, claims: [assets], at: [a]}
- {deployment: logs, claims: [journal], replicas: 0}
- {deployment: search, claims: [index], replicas: 0}
steps:
- scale: {workload: Deployment shop/web, replicas: 2}
- scale: {workload: Deployment shop/logs, replicas: 1}
- scale: {workload: Deployment shop/search, replicas: 1}
---
name: volume-single-pod-preempts
family: volume
about: The new pod preempts the holder of its ReadWriteOncePod claim, and spares the bystander.
objects:
- {node: a}
- {node: b}
- {volume: ledger, mode: ReadWriteOncePod}
- {pod: audit, claims: [ledger], priority: medium, at: [a]}
- {deployment: web, priority: low, at: [a]}
- {deployment: books, claims: [ledger], priority: high, replicas: 0}
steps:
- scale: {workload: Deployment shop/books, replicas: 1}
---
name: volume-attach-limit-preempts
family: volume
about: The new pod preempts the lower of two pods with disks, and spares the one without.
# The victim is bare: a replacement would share its attached disk, fit beside it, and be preempted in turn for ever.
objects:
- {node: a, attachLimit: 2}
- {volume: journal}
- {volume: index}
- {volume: ledger}
- {pod: logs, claims: [journal], priority: low, at: [a]}
- {deployment: search, claims: [index], priority: medium, at: [a]}
- {deployment: web, at: [a]}
- {deployment: books, claims: [ledger], priority: high, replicas: 0}
steps:
- scale: {workload: Deployment shop/books, replicas: 1}
---
name: volume-added-node-limit
family: volume
about: The added node has its model's attach limit, so it takes one of the two new pods.
objects:
- {node: a, zone: a, attachLimit: 1}
- {volume: data-db-0, zone: a}
- {statefulset: db, storage: disk, at: [a], spec: {podManagementPolicy: Parallel}}
steps:
- add: {like: a, count: 1}
- scale: {workload: StatefulSet shop/db, replicas: 3}
