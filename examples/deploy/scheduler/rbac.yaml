# Both containers run as this account. kube-scheduler's own roles cover what `serve` reads, but
# for priority classes.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: kubetrial-scheduler
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kubetrial-scheduler
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:kube-scheduler"}
subjects:
  - {kind: ServiceAccount, name: kubetrial-scheduler, namespace: kubetrial}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kubetrial-volume-scheduler
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:volume-scheduler"}
subjects:
  - {kind: ServiceAccount, name: kubetrial-scheduler, namespace: kubetrial}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubetrial-serve
rules:
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [metrics.k8s.io]
    resources: [nodes]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kubetrial-serve
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubetrial-serve}
subjects:
  - {kind: ServiceAccount, name: kubetrial-scheduler, namespace: kubetrial}
