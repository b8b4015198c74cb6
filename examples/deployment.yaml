# A workload to try on the sample cluster, where only some nodes have room for it.
apiVersion: apps/v1
kind: Deployment
metadata: {name: render, namespace: shop}
spec:
  replicas: 1
  selector:
    matchLabels: {app: render}
  template:
    metadata:
      labels: {app: render}
    spec:
      containers:
        - name: render
          image: render:1
          resources:
            requests: {cpu: 1500m, memory: 2Gi}
