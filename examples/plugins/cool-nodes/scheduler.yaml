apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
  - plugins:
      multiPoint:
        enabled:
          - {name: CoolNodes, weight: 2}
    pluginConfig:
      - name: CoolNodes
        args: {maxPercent: 75}
