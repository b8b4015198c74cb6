{{- define "kubetrial.rules.descheduler" }}
{{- include "kubetrial.rules.basic" . }}
{{- if .Values.descheduler.guard }}
{{- include "kubetrial.rules.placing" . }}
- apiGroups: [""]
  resources: [limitranges, resourcequotas]
  verbs: [list, watch]
- apiGroups: [apps]
  resources: [daemonsets]
  verbs: [list, watch]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [list, watch]
- apiGroups: [node.k8s.io]
  resources: [runtimeclasses]
  verbs: [list, watch]
{{- end }}
{{- $policy := .Values.deschedulerPolicy }}
{{- if or (contains "KubernetesMetrics" (toJson $policy.metricsProviders)) (dig "metricsCollector" "enabled" false $policy) }}
- apiGroups: [metrics.k8s.io]
  resources: [nodes, pods]
  verbs: [list]
{{- end }}
{{- with .Values.descheduler.extraRules }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{- define "kubetrial.rules.evict" }}
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create]
{{- end }}

{{- $own := .Values.descheduler }}
{{- if $own.enabled }}
{{- $it := dict "root" . "part" "descheduler" }}
{{- $lease := include "kubetrial.name" $it }}
{{- include "kubetrial.role" (merge (dict "purpose" "read" "rules" (include "kubetrial.rules.descheduler" .)) $it) }}

{{- $rules := include "kubetrial.rules.lease" $lease }}
{{- if $own.evict }}
{{- range ($own.namespaces | default (list "") | uniq) }}
{{- include "kubetrial.role" (merge (dict "purpose" "evict" "namespace" . "rules" (include "kubetrial.rules.evict" .)) $it) }}
{{- end }}
{{- else }}
{{- /* A dry run only reads the count of evictions. */}}
{{- $rules = printf "- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [%q], verbs: [get]}" $lease }}
{{- end }}
{{- include "kubetrial.role" (merge (dict "purpose" "lease" "namespace" .Release.Namespace "rules" $rules) $it) }}

{{- range .Values.deschedulerPolicy.metricsProviders }}
{{- with dig "prometheus" "authToken" "secretReference" nil . }}
{{- $rules := printf "- {apiGroups: [\"\"], resources: [secrets], resourceNames: [%q], verbs: [get]}" (tpl .name $) }}
{{- $namespace := tpl (required "the policy's secretReference needs a namespace" .namespace) $ }}
{{- include "kubetrial.role" (merge (dict "purpose" "prometheus" "namespace" $namespace "rules" $rules) $it) }}
{{- end }}
{{- end }}
{{- end }}
