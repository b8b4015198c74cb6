# A second kube-scheduler with `kubetrial serve` beside it, for clusters whose own scheduler cannot
# be configured. It places the pods that have `schedulerName: kubetrial`. Supply the plugin first:
#   kubectl -n kubetrial create configmap kubetrial-plugin --from-file=plugin.wasm
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kubetrial
resources:
  - rbac.yaml
  - deployment.yaml
configMapGenerator:
  - name: kubetrial-scheduler
    files:
      - config.yaml
