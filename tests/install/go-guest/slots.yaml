# Two nodes with three slots each, of which two are taken. Backwards tries the pending pods from p9 down.
kind: List
items:
  - kind: Node
    metadata: { name: a, labels: { zone: east } }
    status: &room { allocatable: { cpu: 4, memory: 8Gi, pods: 110 } }
  - kind: Node
    metadata: { name: b, labels: { zone: west } }
    status: *room
  - { kind: ConfigMap, metadata: { name: slots, namespace: shop }, data: { most: "3" } }
  - { apiVersion: example.com/v1, kind: Tally, metadata: { name: all, namespace: shop } }

  - kind: Pod
    metadata: { name: needed, namespace: shop }
    spec: { nodeName: a, containers: &containers [{ name: main }] }
  - kind: Pod
    metadata: { name: spare, namespace: shop, labels: { spare: "yes" } }
    spec: { nodeName: a, containers: *containers }

  - { kind: Pod, metadata: { name: p3, namespace: shop, labels: { step: gated } }, spec: &spec { containers: *containers } }
  - { kind: Pod, metadata: { name: p4, namespace: shop }, spec: *spec }
  - { kind: Pod, metadata: { name: p5, namespace: shop, labels: { only: b } }, spec: *spec }
  - { kind: Pod, metadata: { name: p6, namespace: shop, labels: { step: allows, only: b } }, spec: *spec }
  - { kind: Pod, metadata: { name: p7, namespace: shop, labels: { step: waits, only: a } }, spec: *spec }
  - { kind: Pod, metadata: { name: p8, namespace: shop, labels: { step: rejects, only: b } }, spec: *spec }
  - { kind: Pod, metadata: { name: p9, namespace: shop, labels: { step: waits } }, spec: *spec }
