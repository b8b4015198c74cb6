{{- $own := .Values.scheduler }}
{{- if $own.enabled }}
{{- $it := dict "root" . "part" "scheduler" }}
{{- $head := dict "apiVersion" "kubescheduler.config.k8s.io/v1" "kind" "KubeSchedulerConfiguration" }}
{{- $_ := set $it "config" (toYaml (merge $head $own.config)) }}

{{- $args := list "run-scheduler" "--config=/etc/kubetrial/config/config.yaml" }}
{{- if $own.bind }}
{{- /* Even one replica has a second beside it during a rollout. */}}
{{- $args = concat $args (list "--bind" "--leader-elect") }}
{{- $args = append $args (printf "--leader-elect-resource-name=%s" (include "kubetrial.name" $it)) }}
{{- $args = append $args (printf "--leader-elect-resource-namespace=%s" .Release.Namespace) }}
{{- end }}
{{ include "kubetrial.accountAndConfig" $it }}
---
{{ include "kubetrial.deployment" (merge (dict "args" $args "port" 10259 "replicas" $own.replicas) $it) }}
{{- end }}
