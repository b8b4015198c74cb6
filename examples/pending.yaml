# A pod that no node of the sample cluster takes. Give it as a second --cluster.
apiVersion: v1
kind: Pod
metadata:
  name: render-0
  namespace: shop
  labels: {app: render}
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: render, controller: true}]
spec:
  nodeSelector: {topology.kubernetes.io/zone: zone-b}
  containers: [{name: render, resources: {requests: {cpu: 3, memory: 2Gi}}}]
status: {phase: Pending}
