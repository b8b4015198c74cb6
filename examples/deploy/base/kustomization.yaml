# What the Deployment and the CronJob share.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kubetrial
resources:
  - rbac.yaml
configMapGenerator:
  - name: kubetrial-policy
    files:
      - policy.yaml
