description: A pod at the limit is spared
cluster: ../cluster.yaml
plugin: ../plugin.wasm
args: { maxRestarts: 12 }
expect:
  evictions: []
