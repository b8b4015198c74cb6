# A zone of cluster.yaml is unreachable for twenty minutes.
apiVersion: kubetrial/v1
kind: Scenario
steps:
  - fail: {selector: topology.kubernetes.io/zone=zone-c}
  - at: 20m
    recover: {selector: topology.kubernetes.io/zone=zone-c}
