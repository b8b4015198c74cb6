description: The pod is kept off the node that it would fill
cluster: ../cluster.yaml
plugin: ../plugin.wasm
expect:
  placements: { shop/web: large }
