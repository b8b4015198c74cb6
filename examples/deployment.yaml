# Something to try on the sample cluster, which has room for only some of these replicas.
apiVersion: apps/v1
kind: Deployment
metadata: {name: render, namespace: shop}
spec:
  replicas: 2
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
