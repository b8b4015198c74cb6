apiVersion: batch/v1
kind: CronJob
metadata:
  name: kubetrial
spec:
  schedule: "*/10 * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      activeDeadlineSeconds: 540
      template:
        spec:
          serviceAccountName: kubetrial
          restartPolicy: Never
          securityContext:
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: kubetrial
              image: kubetrial
              args:
                - run
                - --policy=/etc/kubetrial/policy.yaml
                - --guard
                - --max-evictions-per-hour=20
                - --pause-while-pending
                # A dry run, until the log shows what you want and you add:
                # - --evict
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
