apiVersion: apps/v1
kind: Deployment
metadata:
  name: kubetrial-scheduler
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: kubetrial-scheduler}
  template:
    metadata:
      labels: {app.kubernetes.io/name: kubetrial-scheduler}
    spec:
      serviceAccountName: kubetrial-scheduler
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: kube-scheduler
          # Keep to the cluster's minor version.
          image: registry.k8s.io/kube-scheduler:v1.34.3
          command:
            - kube-scheduler
            - --config=/etc/kube-scheduler/config.yaml
            - --secure-port=0
          resources:
            requests: {cpu: 100m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/kube-scheduler, readOnly: true}
        # It listens on the pod's loopback address, so only its neighbour can ask it.
        - name: serve
          image: kubetrial
          args:
            - serve
            - --plugin=/etc/kubetrial/plugin.wasm
          resources:
            requests: {cpu: 100m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: plugin, mountPath: /etc/kubetrial, readOnly: true}
            - {name: cache, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: kubetrial-scheduler}}
        - {name: plugin, configMap: {name: kubetrial-plugin}}
        - {name: cache, emptyDir: {}}
