# Puts a new node in place of the fullest one of cluster.yaml.
apiVersion: kubetrial/v1
kind: Scenario
steps:
  - add: {like: node-a1}
  - drain: {nodes: [node-a1]}
  - remove: {nodes: [node-a1]}
