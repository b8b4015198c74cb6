{{/*
A role and its binding to the part's account. Takes root and part, a purpose for its name, its rules
as YAML, and a namespace unless it holds in the whole cluster.
*/}}
{{- define "kubetrial.role" -}}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
{{- $account := include "kubetrial.name" . }}
{{- $name := printf "%s:%s:%s" .root.Release.Namespace $account .purpose }}
{{- $metadata := dict "name" $name "labels" (include "kubetrial.labels" . | fromYaml) }}
{{- with .namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- trim .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $account }}, namespace: {{ quote .root.Release.Namespace }}}
{{- end }}

{{- define "kubetrial.rules.basic" }}
- apiGroups: [""]
  resources: [nodes, pods, namespaces, persistentvolumeclaims]
  verbs: [list, watch]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [list, watch]
- apiGroups: [scheduling.k8s.io]
  resources: [priorityclasses]
  verbs: [list, watch]
{{- end }}

{{/* What the default scheduler plugins read. */}}
{{- define "kubetrial.rules.placing" }}
- apiGroups: [""]
  resources: [persistentvolumes, services, replicationcontrollers]
  verbs: [list, watch]
- apiGroups: [apps]
  resources: [replicasets, statefulsets]
  verbs: [list, watch]
- apiGroups: [storage.k8s.io]
  resources: [storageclasses, csinodes, csidrivers, csistoragecapacities, volumeattachments]
  verbs: [list, watch]
- apiGroups: [resource.k8s.io]
  resources: [deviceclasses, devicetaintrules, resourceslices, resourceclaims, resourceclaimtemplates]
  verbs: [list, watch]
{{- end }}

{{/* Takes the Lease's name. RBAC cannot limit create to one. */}}
{{- define "kubetrial.rules.lease" }}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ quote . }}]
  verbs: [get, update]
{{- end }}
