# Two nodes, and a pending pod that prefers the one that it would nearly fill.
kind: List
items:
  - kind: Node
    metadata:
      name: small
      labels: { kubernetes.io/hostname: small, kubernetes.io/os: linux, kubernetes.io/arch: amd64, disk: ssd }
    status:
      allocatable: { cpu: 1, memory: 8Gi, pods: 110 }
  - kind: Node
    metadata:
      name: large
      labels: { kubernetes.io/hostname: large, kubernetes.io/os: linux, kubernetes.io/arch: amd64 }
    status:
      allocatable: { cpu: 4, memory: 8Gi, pods: 110 }

  - kind: Pod
    metadata: { name: web, namespace: shop }
    spec:
      containers:
        - name: web
          resources: { requests: { cpu: 900m, memory: 256Mi } }
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              preference:
                matchExpressions: [{ key: disk, operator: In, values: [ssd] }]
