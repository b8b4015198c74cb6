apiVersion: v1
kind: ServiceAccount
metadata:
  name: kubetrial
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubetrial-read
rules:
  - apiGroups: [""]
    resources: [nodes, pods, namespaces]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  # For DefaultEvictor's protection by storage class, and for --guard.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [list, watch]
  # For --guard only.
  - apiGroups: [""]
    resources: [persistentvolumes, services, replicationcontrollers, limitranges, resourcequotas]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [replicasets, statefulsets, daemonsets]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csinodes, csidrivers, csistoragecapacities, volumeattachments]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, devicetaintrules, resourceslices, resourceclaims, resourceclaimtemplates]
    verbs: [list, watch]
  # For `snapshot` only, which also lists all of the above.
  - apiGroups: [apps]
    resources: [deployments, controllerrevisions]
    verbs: [list]
  # For `snapshot`, and for a policy with the KubernetesMetrics provider.
  - apiGroups: [metrics.k8s.io]
    resources: [nodes, pods]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kubetrial-read
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubetrial-read}
subjects:
  - {kind: ServiceAccount, name: kubetrial, namespace: kubetrial}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubetrial-evict
rules:
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
---
# A dry run does not need this. With --namespace, a RoleBinding in each of those namespaces will do.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kubetrial-evict
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubetrial-evict}
subjects:
  - {kind: ServiceAccount, name: kubetrial, namespace: kubetrial}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kubetrial-lease
rules:
  # RBAC cannot limit create to one name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [kubetrial]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kubetrial-lease
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kubetrial-lease}
subjects:
  - {kind: ServiceAccount, name: kubetrial, namespace: kubetrial}
