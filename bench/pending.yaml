# No node of its pool has that much room left.
apiVersion: v1
kind: Pod
metadata: {name: large, namespace: shop}
spec:
  preemptionPolicy: Never
  nodeSelector: {example.com/pool: general}
  containers: [{name: main, image: main, resources: {requests: {cpu: 40, memory: 2Gi}}}]
status: {phase: Pending}
