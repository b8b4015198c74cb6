apiVersion: apps/v1
kind: Deployment
metadata: {name: release, namespace: shop}
spec:
  replicas: 100
  selector: {matchLabels: {app: release}}
  template:
    metadata: {labels: {app: release}}
    spec:
      containers: [{name: main, image: main, resources: {requests: {cpu: 1, memory: 2Gi}}}]
