{{- $own := .Values.descheduler }}
{{- if $own.enabled }}
{{- $it := dict "root" . "part" "descheduler" }}
{{- $head := dict "apiVersion" (.Values.deschedulerPolicyAPIVersion | default "descheduler/v1alpha2") "kind" "DeschedulerPolicy" }}
{{- $_ := set $it "config" (printf "%s\n%s" (toYaml $head) (tpl (toYaml .Values.deschedulerPolicy) .)) }}

{{- $args := list "run" "--policy=/etc/kubetrial/config/config.yaml" "--leader-elect" }}
{{- $args = append $args (printf "--leader-elect-resource-name=%s" (include "kubetrial.name" $it)) }}
{{- if $own.evict }}{{ $args = append $args "--evict" }}{{ end }}
{{- if $own.guard }}{{ $args = append $args "--guard" }}{{ end }}
{{- if $own.pauseWhilePending }}{{ $args = append $args "--pause-while-pending" }}{{ end }}
{{- if not (kindIs "invalid" $own.maxEvictionsPerHour) }}
{{- $args = append $args (printf "--max-evictions-per-hour=%d" (int $own.maxEvictionsPerHour)) }}
{{- end }}
{{- range $own.namespaces }}{{ $args = append $args (printf "--namespace=%s" .) }}{{ end }}
{{ include "kubetrial.accountAndConfig" $it }}
---
{{- if eq .Values.kind "Deployment" }}
{{- $args = append $args (printf "--descheduling-interval=%s" .Values.deschedulingInterval) }}
{{ include "kubetrial.deployment" (merge (dict "args" $args "port" 10258 "replicas" .Values.replicas) $it) }}
{{- else }}
apiVersion: batch/v1
kind: CronJob
metadata: {{- include "kubetrial.metadata" $it | nindent 2 }}
spec:
  schedule: {{ quote .Values.schedule }}
  suspend: {{ .Values.suspend | default false }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      template: {{- include "kubetrial.pod" (merge (dict "args" $args) $it) | nindent 8 }}
{{- end }}
{{- end }}
