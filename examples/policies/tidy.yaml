# Clears away failed pods, restarts those that keep crashing, and empties tainted nodes.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
  - name: tidy
    pluginConfig:
      - name: DefaultEvictor
        args:
          nodeFit: true
      - name: RemoveFailedPods
      - name: RemovePodsHavingTooManyRestarts
        args:
          podRestartThreshold: 100
      - name: RemovePodsViolatingNodeTaints
    plugins:
      deschedule:
        enabled:
          - RemoveFailedPods
          - RemovePodsHavingTooManyRestarts
          - RemovePodsViolatingNodeTaints
