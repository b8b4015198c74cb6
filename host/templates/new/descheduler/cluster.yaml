# Two nodes, and three replicas of which one keeps crashing.
kind: List
items:
  - kind: Node
    metadata:
      name: a
      labels: { kubernetes.io/hostname: a, kubernetes.io/os: linux, kubernetes.io/arch: amd64 }
    status: &room
      allocatable: { cpu: 4, memory: 8Gi, pods: 110 }
  - kind: Node
    metadata:
      name: b
      labels: { kubernetes.io/hostname: b, kubernetes.io/os: linux, kubernetes.io/arch: amd64 }
    status: *room

  - kind: Pod
    metadata:
      name: web-0
      <<: &web
        namespace: shop
        labels: { app: web }
        ownerReferences:
          - { apiVersion: apps/v1, kind: ReplicaSet, name: web, controller: true }
    spec:
      nodeName: a
      containers: &containers
        - name: web
          resources: { requests: { cpu: 500m, memory: 256Mi } }
    status:
      containerStatuses: [{ name: web, restartCount: 12 }]
  - kind: Pod
    metadata: { name: web-1, <<: *web }
    spec: { nodeName: a, containers: *containers }
    status:
      containerStatuses: [{ name: web, restartCount: 2 }]
  - kind: Pod
    metadata: { name: web-2, <<: *web }
    spec: { nodeName: b, containers: *containers }
