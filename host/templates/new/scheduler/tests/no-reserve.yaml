description: Without a reserve, the pod has its way
cluster: ../cluster.yaml
plugin: ../plugin.wasm
args: { reservePercent: 0 }
expect:
  placements: { shop/web: small }
  scores:
    shop/web: { small: 10, large: 77 }
