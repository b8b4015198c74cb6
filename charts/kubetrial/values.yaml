image:
  # Required: no image is published. examples/deploy/Dockerfile builds one.
  repository: ""
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# These five mean what they do in the descheduler's own chart.
deschedulerPolicy:
  profiles:
    - name: default
      pluginConfig:
        - name: RemovePodsViolatingNodeTaints
        - name: RemovePodsViolatingInterPodAntiAffinity
      plugins:
        deschedule:
          enabled:
            - RemovePodsViolatingNodeTaints
            - RemovePodsViolatingInterPodAntiAffinity
# Deployment or CronJob.
kind: Deployment
# For a Deployment.
deschedulingInterval: 5m
replicas: 1
# For a CronJob.
schedule: "*/10 * * * *"

# kubetrial run
descheduler:
  enabled: true
  # Until this is true it is a dry run, and has no right to change anything.
  evict: false
  guard: true
  # If any are named, it has the right to evict only there.
  namespaces: []
  # null for no ceiling.
  maxEvictionsPerHour: 20
  pauseWhilePending: true
  # Each is an oci:// reference, or a key of pluginConfigMap.
  plugins: []
  # Grants, such as read:Widget.example.com. Add the rights for them to extraRules.
  allow: []
  extraArgs: []
  extraRules: []

# kubetrial run-scheduler
scheduler:
  enabled: false
  # Until this is true it is a shadow, and has no right to change anything.
  bind: false
  replicas: 1
  # A KubeSchedulerConfiguration, without its apiVersion and kind.
  config:
    profiles:
      - schedulerName: kubetrial
  plugins: []
  allow: []
  extraArgs: []
  extraRules: []

# The name of a ConfigMap that holds plugins' files.
pluginConfigMap: ""
# The name of a Secret of type kubernetes.io/dockerconfigjson, for plugins in a private registry.
pluginPullSecret: ""

resources:
  requests: {cpu: 100m, memory: 256Mi}
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
affinity: {}
tolerations: []
topologySpreadConstraints: []
