# The descheduler as a Deployment. List cronjob in its place to run it on a schedule, and add
# scheduler for a second kube-scheduler with `kubetrial serve` beside it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - deployment
images:
  - name: kubetrial
    newName: registry.example.com/kubetrial
    newTag: 0.1.1
