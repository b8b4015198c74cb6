{{/* Each of these takes the chart's context as root, and descheduler or scheduler as part. */}}

{{/* A CronJob's name has at most 52 characters. */}}
{{- define "kubetrial.name" -}}
{{ .root.Release.Name | trunc 40 | trimSuffix "-" }}-{{ .part }}
{{- end }}

{{- define "kubetrial.selector" -}}
app.kubernetes.io/name: kubetrial
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
app.kubernetes.io/component: {{ .part }}
{{- end }}

{{- define "kubetrial.labels" -}}
{{ include "kubetrial.selector" . }}
app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .root.Release.Service }}
{{- end }}

{{- define "kubetrial.metadata" -}}
name: {{ include "kubetrial.name" . }}
namespace: {{ .namespace | default .root.Release.Namespace | quote }}
labels: {{- include "kubetrial.labels" . | nindent 2 }}
{{- end }}

{{/* Also takes config, the text of the file that the command reads. */}}
{{- define "kubetrial.accountAndConfig" -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "kubetrial.metadata" . | nindent 2 }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "kubetrial.metadata" . | nindent 2 }}
data:
  config.yaml: | {{- .config | nindent 4 }}
{{- end }}

{{/* Also takes config, args, and port if it goes on running. */}}
{{- define "kubetrial.pod" -}}
{{- $values := .root.Values }}
{{- $own := get $values .part -}}
metadata:
  labels: {{- merge (include "kubetrial.labels" . | fromYaml) ($values.podLabels | default dict) | toYaml | nindent 4 }}
  annotations: {{- merge (dict "checksum/config" (sha256sum .config)) ($values.podAnnotations | default dict) | toYaml | nindent 4 }}
spec:
  serviceAccountName: {{ include "kubetrial.name" . }}
  restartPolicy: {{ if .port }}Always{{ else }}Never{{ end }}
  securityContext:
    runAsNonRoot: true
    seccompProfile: {type: RuntimeDefault}
  {{- range $key := list "imagePullSecrets" "priorityClassName" "nodeSelector" "affinity" "tolerations" "topologySpreadConstraints" }}
  {{- with get $values $key }}
  {{ $key }}: {{ toJson . }}
  {{- end }}
  {{- end }}
  containers:
    - name: kubetrial
      image: "{{ required "set image.repository to an image built from examples/deploy/Dockerfile" $values.image.repository }}:{{ $values.image.tag | default .root.Chart.AppVersion }}"
      imagePullPolicy: {{ $values.image.pullPolicy }}
      args:
        {{- toYaml .args | nindent 8 }}
        {{- with .port }}
        - --listen=0.0.0.0:{{ . }}
        {{- end }}
        {{- range $own.plugins }}
        - {{ printf "--plugin=%s%s" (ternary "" "/etc/kubetrial/plugins/" (hasPrefix "oci://" .)) . | quote }}
        {{- end }}
        {{- range $own.allow }}
        - {{ printf "--allow=%s" . | quote }}
        {{- end }}
        {{- range $own.extraArgs }}
        - {{ quote . }}
        {{- end }}
      {{- if $values.pluginPullSecret }}
      env:
        - {name: DOCKER_CONFIG, value: /etc/kubetrial/docker}
      {{- end }}
      {{- with .port }}
      ports:
        - {name: metrics, containerPort: {{ . }}}
      # It listens once its plugins are pulled and compiled.
      startupProbe:
        httpGet: {path: /healthz, port: metrics}
        failureThreshold: 60
      livenessProbe:
        httpGet: {path: /healthz, port: metrics}
      readinessProbe:
        httpGet: {path: /readyz, port: metrics}
      {{- end }}
      resources: {{ toJson $values.resources }}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: config, mountPath: /etc/kubetrial/config, readOnly: true}
        - {name: cache, mountPath: /tmp}
        {{- if $values.pluginConfigMap }}
        - {name: plugins, mountPath: /etc/kubetrial/plugins, readOnly: true}
        {{- end }}
        {{- if $values.pluginPullSecret }}
        - {name: logins, mountPath: /etc/kubetrial/docker, readOnly: true}
        {{- end }}
  volumes:
    - {name: config, configMap: {name: {{ include "kubetrial.name" . }}}}
    - {name: cache, emptyDir: {}}
    {{- with $values.pluginConfigMap }}
    - {name: plugins, configMap: {name: {{ quote . }}}}
    {{- end }}
    {{- with $values.pluginPullSecret }}
    - name: logins
      secret:
        secretName: {{ quote . }}
        items: [{key: .dockerconfigjson, path: config.json}]
    {{- end }}
{{- end }}

{{/* Also takes replicas, and what a pod takes. */}}
{{- define "kubetrial.deployment" -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "kubetrial.metadata" . | nindent 2 }}
spec:
  replicas: {{ int .replicas }}
  selector:
    matchLabels: {{- include "kubetrial.selector" . | nindent 6 }}
  template: {{- include "kubetrial.pod" . | nindent 4 }}
{{- end }}
