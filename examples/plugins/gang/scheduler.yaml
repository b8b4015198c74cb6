apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
  - plugins:
      multiPoint:
        enabled:
          - name: Gang
    pluginConfig:
      - name: Gang
        args: {waitSeconds: 30}
