# A third of the generated cluster fails for good.
steps:
  - fail: {selector: topology.kubernetes.io/zone=east-1b}
