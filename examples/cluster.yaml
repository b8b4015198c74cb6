# A small cluster to try things on: six nodes in three zones, as of 2026-03-02T09:00:00Z.
#
# It has something for a policy to do. node-a1 is nearly full and node-c2 is nearly empty, node-b2
# is tainted for maintenance, a mailer keeps crashing, and a Job's pod has failed.
# The first object of each sort has the parts that the others repeat by name.
apiVersion: v1
kind: List
items:
  # Nodes
  - kind: Node
    metadata:
      name: node-a1
      labels: {<<: &platform {kubernetes.io/os: linux, kubernetes.io/arch: amd64}, kubernetes.io/hostname: node-a1, topology.kubernetes.io/zone: zone-a, node.kubernetes.io/instance-type: standard-4}
    status: &machine
      allocatable: {cpu: 4, memory: 16Gi, pods: 110}
      conditions: [{type: Ready, status: "True"}]
  - kind: Node
    metadata:
      name: node-a2
      labels: {<<: *platform, kubernetes.io/hostname: node-a2, topology.kubernetes.io/zone: zone-a, node.kubernetes.io/instance-type: standard-4}
    status: *machine
  - kind: Node
    metadata:
      name: node-b1
      labels: {<<: *platform, kubernetes.io/hostname: node-b1, topology.kubernetes.io/zone: zone-b, node.kubernetes.io/instance-type: standard-4}
    status: *machine
  - kind: Node
    metadata:
      name: node-b2
      labels: {<<: *platform, kubernetes.io/hostname: node-b2, topology.kubernetes.io/zone: zone-b, node.kubernetes.io/instance-type: standard-4}
    spec: {taints: [{key: maintenance, effect: NoSchedule}]}
    status: *machine
  - kind: Node
    metadata:
      name: node-c1
      labels: {<<: *platform, kubernetes.io/hostname: node-c1, topology.kubernetes.io/zone: zone-c, node.kubernetes.io/instance-type: standard-4}
    status: *machine
  - kind: Node
    metadata:
      name: node-c2
      labels: {<<: *platform, kubernetes.io/hostname: node-c2, topology.kubernetes.io/zone: zone-c, node.kubernetes.io/instance-type: standard-4}
    status: *machine

  # The shop's front end: six replicas, of which one at a time may be down.
  - kind: Pod
    metadata:
      name: web-7d9f-4xk2p
      <<: &web
        namespace: shop
        labels: {app: web, pod-template-hash: 7d9f}
        creationTimestamp: 2026-02-23T08:00:00Z
        ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-7d9f, controller: true}]
    spec:
      nodeName: node-a1
      <<: &web-spec
        containers: [{name: web, resources: {requests: {cpu: 500m, memory: 1Gi}}}]
    status: &running {phase: Running, conditions: [{type: Ready, status: "True"}]}
  - {kind: Pod, metadata: {name: web-7d9f-8bq7n, <<: *web}, spec: {nodeName: node-a1, <<: *web-spec}, status: *running}
  - {kind: Pod, metadata: {name: web-7d9f-c5wzt, <<: *web}, spec: {nodeName: node-a2, <<: *web-spec}, status: *running}
  - {kind: Pod, metadata: {name: web-7d9f-hm6rd, <<: *web}, spec: {nodeName: node-b1, <<: *web-spec}, status: *running}
  - {kind: Pod, metadata: {name: web-7d9f-n2vjs, <<: *web}, spec: {nodeName: node-b2, <<: *web-spec}, status: *running}
  - {kind: Pod, metadata: {name: web-7d9f-t9lgf, <<: *web}, spec: {nodeName: node-c1, <<: *web-spec}, status: *running}
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: web, namespace: shop}
    spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}

  # Its API: four replicas, of which three must stay up.
  - kind: Pod
    metadata:
      name: api-5c6b-2hd8w
      <<: &api
        namespace: shop
        labels: {app: api, pod-template-hash: 5c6b}
        creationTimestamp: 2026-02-23T08:00:00Z
        ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: api-5c6b, controller: true}]
    spec:
      nodeName: node-a1
      <<: &api-spec
        containers: [{name: api, resources: {requests: {cpu: 750m, memory: 2Gi}}}]
    status: *running
  - {kind: Pod, metadata: {name: api-5c6b-jq4mz, <<: *api}, spec: {nodeName: node-a1, <<: *api-spec}, status: *running}
  - {kind: Pod, metadata: {name: api-5c6b-r7txk, <<: *api}, spec: {nodeName: node-b2, <<: *api-spec}, status: *running}
  - {kind: Pod, metadata: {name: api-5c6b-w6npc, <<: *api}, spec: {nodeName: node-c1, <<: *api-spec}, status: *running}
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: api, namespace: shop}
    spec: {minAvailable: 3, selector: {matchLabels: {app: api}}}

  # Its database: one replica in each zone.
  - kind: Pod
    metadata:
      name: db-0
      <<: &db
        namespace: shop
        labels: {app: db}
        creationTimestamp: 2026-02-02T08:00:00Z
        ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db, controller: true}]
    spec:
      nodeName: node-a2
      <<: &db-spec
        containers: [{name: db, resources: {requests: {cpu: 1, memory: 6Gi}}}]
        priority: 1000
    status: *running
  - {kind: Pod, metadata: {name: db-1, <<: *db}, spec: {nodeName: node-b1, <<: *db-spec}, status: *running}
  - {kind: Pod, metadata: {name: db-2, <<: *db}, spec: {nodeName: node-c1, <<: *db-spec}, status: *running}
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: db, namespace: shop}
    spec: {maxUnavailable: 1, selector: {matchLabels: {app: db}}}

  # Search has no budget, and both of its replicas are on the newest node.
  - kind: Pod
    metadata:
      name: search-68f4-k8s2v
      <<: &search
        namespace: shop
        labels: {app: search, pod-template-hash: 68f4}
        creationTimestamp: 2026-02-26T08:00:00Z
        ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: search-68f4, controller: true}]
    spec:
      nodeName: node-c2
      <<: &search-spec
        containers: [{name: search, resources: {requests: {cpu: 200m, memory: 512Mi}}}]
    status: *running
  - {kind: Pod, metadata: {name: search-68f4-zp5bq, <<: *search}, spec: {nodeName: node-c2, <<: *search-spec}, status: *running}

  # Queue workers, of which the first keeps crashing.
  - kind: Pod
    metadata:
      name: mailer-9b7c-6fzlw
      <<: &mailer
        namespace: jobs
        labels: {app: mailer, pod-template-hash: 9b7c}
        creationTimestamp: 2026-02-26T08:00:00Z
        ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: mailer-9b7c, controller: true}]
    spec:
      nodeName: node-a1
      <<: &mailer-spec
        containers: [{name: mailer, resources: {requests: {cpu: 500m, memory: 1Gi}}}]
    status:
      phase: Running
      conditions: [{type: Ready, status: "False"}]
      containerStatuses: [{name: mailer, restartCount: 142, state: {waiting: {reason: CrashLoopBackOff}}}]
  - {kind: Pod, metadata: {name: mailer-9b7c-d4ghx, <<: *mailer}, spec: {nodeName: node-a2, <<: *mailer-spec}, status: *running}
  - {kind: Pod, metadata: {name: mailer-9b7c-v2mqr, <<: *mailer}, spec: {nodeName: node-b1, <<: *mailer-spec}, status: *running}

  # Last week's report, which failed.
  - kind: Pod
    metadata:
      name: report-x7c9d
      namespace: jobs
      labels: {app: report}
      creationTimestamp: 2026-02-26T08:00:00Z
      ownerReferences: [{apiVersion: batch/v1, kind: Job, name: report, controller: true}]
    spec:
      nodeName: node-b1
      containers: [{name: report, resources: {requests: {cpu: 1, memory: 2Gi}}}]
    status: {phase: Failed}

  # Someone's debugging pod, which nothing would replace.
  - kind: Pod
    metadata:
      name: debug
      namespace: default
      labels: {app: debug}
      creationTimestamp: 2026-02-25T08:00:00Z
    spec:
      nodeName: node-a2
      containers: [{name: debug, resources: {requests: {cpu: 100m, memory: 128Mi}}}]
    status: *running

  # A log shipper on every node.
  - kind: Pod
    metadata:
      name: logs-a1
      <<: &logs
        namespace: kube-system
        labels: {app: logs}
        creationTimestamp: 2026-02-24T08:00:00Z
        ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: logs, controller: true}]
    spec:
      nodeName: node-a1
      <<: &logs-spec
        containers: [{name: logs, resources: {requests: {cpu: 100m, memory: 256Mi}}}]
        tolerations: [{operator: Exists}]
    status: *running
  - {kind: Pod, metadata: {name: logs-a2, <<: *logs}, spec: {nodeName: node-a2, <<: *logs-spec}, status: *running}
  - {kind: Pod, metadata: {name: logs-b1, <<: *logs}, spec: {nodeName: node-b1, <<: *logs-spec}, status: *running}
  - {kind: Pod, metadata: {name: logs-b2, <<: *logs}, spec: {nodeName: node-b2, <<: *logs-spec}, status: *running}
  - {kind: Pod, metadata: {name: logs-c1, <<: *logs}, spec: {nodeName: node-c1, <<: *logs-spec}, status: *running}
  - {kind: Pod, metadata: {name: logs-c2, <<: *logs}, spec: {nodeName: node-c2, <<: *logs-spec}, status: *running}

  # Replacements are made from these templates, and the scheduler spreads them by these selectors.
  - apiVersion: apps/v1
    kind: ReplicaSet
    metadata: {name: web-7d9f, namespace: shop}
    spec:
      replicas: 6
      selector: {matchLabels: {app: web}}
      template: {metadata: {labels: {app: web, pod-template-hash: 7d9f}}, spec: *web-spec}
  - apiVersion: apps/v1
    kind: ReplicaSet
    metadata: {name: api-5c6b, namespace: shop}
    spec:
      replicas: 4
      selector: {matchLabels: {app: api}}
      template: {metadata: {labels: {app: api, pod-template-hash: 5c6b}}, spec: *api-spec}
  - apiVersion: apps/v1
    kind: ReplicaSet
    metadata: {name: search-68f4, namespace: shop}
    spec:
      replicas: 2
      selector: {matchLabels: {app: search}}
      template: {metadata: {labels: {app: search, pod-template-hash: 68f4}}, spec: *search-spec}
  - apiVersion: apps/v1
    kind: ReplicaSet
    metadata: {name: mailer-9b7c, namespace: jobs}
    spec:
      replicas: 3
      selector: {matchLabels: {app: mailer}}
      template: {metadata: {labels: {app: mailer, pod-template-hash: 9b7c}}, spec: *mailer-spec}
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: db, namespace: shop}
    spec:
      replicas: 3
      selector: {matchLabels: {app: db}}
      template: {metadata: {labels: {app: db}}, spec: *db-spec}
