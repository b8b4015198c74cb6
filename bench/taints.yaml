apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
  - name: main
    pluginConfig: [{name: RemovePodsViolatingNodeTaints}, {name: DefaultEvictor, args: {nodeFit: true}}]
    plugins: {deschedule: {enabled: [RemovePodsViolatingNodeTaints]}}
