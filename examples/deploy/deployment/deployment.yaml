apiVersion: apps/v1
kind: Deployment
metadata:
  name: kubetrial
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: kubetrial}
  template:
    metadata:
      labels: {app.kubernetes.io/name: kubetrial}
    spec:
      serviceAccountName: kubetrial
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: kubetrial
          image: kubetrial
          args:
            - run
            - --policy=/etc/kubetrial/policy.yaml
            - --descheduling-interval=5m
            - --listen=0.0.0.0:10258
            - --leader-elect
            - --guard
            - --max-evictions-per-hour=20
            - --pause-while-pending
            # A dry run, until the log shows what you want and you add:
            # - --evict
          ports:
            - {name: metrics, containerPort: 10258}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            initialDelaySeconds: 30
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: policy, mountPath: /etc/kubetrial, readOnly: true}
            - {name: cache, mountPath: /tmp}
      volumes:
        - {name: policy, configMap: {name: kubetrial-policy}}
        - {name: cache, emptyDir: {}}
