apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
# There is one replica. For more, elect on a Lease of their own, never on the cluster scheduler's.
leaderElection:
  leaderElect: false
profiles:
  - schedulerName: kubetrial
extenders:
  - urlPrefix: http://127.0.0.1:8888
    filterVerb: filter
    prioritizeVerb: prioritize
    weight: 5
    # Without this, kube-scheduler's own score plugins see every node as empty.
    nodeCacheCapable: true
    # true would place pods without the plugin whenever it fails.
    ignorable: false
