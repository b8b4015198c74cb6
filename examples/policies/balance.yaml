# Moves pods from full nodes to empty ones, and parts replicas that share a node.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
maxNoOfPodsToEvictPerNode: 2
profiles:
  - name: balance
    pluginConfig:
      - name: DefaultEvictor
        args:
          nodeFit: true
      - name: LowNodeUtilization
        args:
          thresholds: {cpu: 25, memory: 25}
          targetThresholds: {cpu: 70, memory: 70}
      - name: RemoveDuplicates
    plugins:
      balance:
        enabled:
          - LowNodeUtilization
          - RemoveDuplicates
