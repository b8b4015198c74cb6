{{- define "kubetrial.rules.scheduler" }}
{{- include "kubetrial.rules.basic" . }}
{{- include "kubetrial.rules.placing" . }}
{{- $config := toJson .Values.scheduler.config }}
{{- range $plugin, $resource := dict "Coscheduling" "podgroups" "CapacityScheduling" "elasticquotas" }}
{{- if contains (quote $plugin) $config }}
- apiGroups: [scheduling.x-k8s.io]
  resources: [{{ $resource }}]
  verbs: [list, watch]
{{- end }}
{{- end }}
{{- if regexMatch "\"(TargetLoadPacking|LoadVariationRiskBalancing)\"" $config }}
- apiGroups: [metrics.k8s.io]
  resources: [nodes]
  verbs: [list]
{{- end }}
{{- with .Values.scheduler.extraRules }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{- define "kubetrial.rules.bind" }}
- apiGroups: [""]
  resources: [pods/binding]
  verbs: [create]
- apiGroups: [""]
  resources: [pods/status, persistentvolumes, persistentvolumeclaims]
  verbs: [patch]
# For preemption.
- apiGroups: [""]
  resources: [pods]
  verbs: [delete]
- apiGroups: [resource.k8s.io]
  resources: [resourceclaims]
  verbs: [get, update]
- apiGroups: [resource.k8s.io]
  resources: [resourceclaims/status, resourceclaims/binding]
  verbs: [update]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create]
{{- end }}

{{- if .Values.scheduler.enabled }}
{{- $it := dict "root" . "part" "scheduler" }}
{{- include "kubetrial.role" (merge (dict "purpose" "read" "rules" (include "kubetrial.rules.scheduler" .)) $it) }}
{{- if .Values.scheduler.bind }}
{{- include "kubetrial.role" (merge (dict "purpose" "bind" "rules" (include "kubetrial.rules.bind" .)) $it) }}
{{- $rules := include "kubetrial.rules.lease" (include "kubetrial.name" $it) }}
{{- include "kubetrial.role" (merge (dict "purpose" "lease" "namespace" .Release.Namespace "rules" $rules) $it) }}
{{- end }}
{{- end }}
