# What survey.go expects, but for a large ConfigMap that the test adds.
kind: List
items:
  - kind: Node
    metadata: { name: a, uid: u-a, labels: { zone: east }, creationTimestamp: "2025-01-01T00:00:00Z" }
    status:
      allocatable: &room { cpu: 4, memory: 8Gi, pods: 110 }
      images: [{ names: ["web:1"], sizeBytes: 5368709120 }]
      conditions: [{ type: Ready, status: "True", lastTransitionTime: "2025-01-01T00:00:00Z" }]
  - kind: Node
    metadata: { name: b, labels: { zone: west } }
    spec: { taints: [{ key: db, effect: NoSchedule }] }
    status: { allocatable: *room }

  - kind: Pod
    metadata:
      name: web-0
      uid: u-web-0
      annotations: { team: shop }
      <<: &web
        namespace: shop
        labels: { app: web }
        ownerReferences: [{ apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: u-web, controller: true }]
    spec:
      nodeName: a
      priority: 10
      containers: [{ name: web, image: "web:1", resources: { requests: { cpu: 500m }, limits: { memory: 1Gi } }, ports: [{ hostPort: 80 }] }]
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution: [{ topologyKey: zone, labelSelector: { matchLabels: { app: web } } }]
      topologySpreadConstraints:
        - { maxSkew: 1, minDomains: 2, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, labelSelector: { matchLabels: { app: web } } }
    status:
      containerStatuses:
        - { name: web, restartCount: 3, state: { waiting: { reason: CrashLoopBackOff } } }
        - { name: job, state: { terminated: { reason: Error, exitCode: 2 } } }
  - kind: Pod
    metadata: { name: web-1, <<: *web }
    spec:
      nodeName: a
      containers: &containers [{ name: main }]
      volumes:
        - { name: data, persistentVolumeClaim: { claimName: data } }
        - { name: old, iscsi: { iqn: disk, readOnly: true } }
      resourceClaims: [{ name: gpu, resourceClaimName: gpu }]
  - kind: Pod
    metadata: { name: db, namespace: shop, labels: { app: db }, ownerReferences: [{ kind: StatefulSet, name: db, uid: u-db }] }
    spec:
      nodeName: b
      containers: *containers
      tolerations: [{ key: db, operator: Exists }]
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms: [&west { matchExpressions: [{ key: zone, operator: In, values: [west] }] }]
          preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 1, preference: *west }]
  - kind: Pod
    metadata: { name: cache, namespace: shop, ownerReferences: [{ kind: StatefulSet, name: cache, uid: u-cache }] }
    spec:
      nodeName: b
      containers: *containers
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - { weight: 5, podAffinityTerm: &db { topologyKey: zone, labelSelector: { matchLabels: { app: db } } } }
            - { weight: 7, podAffinityTerm: *db }

  - kind: PodDisruptionBudget
    metadata: { name: db, namespace: shop }
    spec: { minAvailable: 1, selector: { matchLabels: { app: db } } }
  - { kind: Service, metadata: { name: front, namespace: shop }, spec: { selector: { app: web } } }
  - kind: ConfigMap
    metadata: { name: small, namespace: shop }
