description: The pod that keeps crashing is evicted
cluster: ../cluster.yaml
plugin: ../plugin.wasm
expect:
  evictions: [shop/web-0]
  verdict: pass
