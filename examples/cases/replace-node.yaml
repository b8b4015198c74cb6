description: A node can be replaced while the policy runs
cluster: ../cluster.yaml
policy: ../policies/tidy.yaml
scenario: ../scenarios/replace-node.yaml
now: 2026-06-01T00:00:00Z
expect:
  findings: []
  verdict: pass
