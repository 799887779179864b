image:
  # No image is published: build one, and name it here.
  repository: cnpg-unstick
  # The chart's appVersion if empty. A digest wins over a tag.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Empty means all. With names it gets a Role in each, and no rights in any other.
watchNamespaces: []
# Where CloudNativePG runs. If empty it is searched for, or with watchNamespaces taken to be the release's.
operatorNamespace: ""

rights:
  # Write the conditions cnpg-unstick.io/Stalled, Repairing and AtRisk.
  conditions: true
  # Replace standbys and switch over, in Clusters that opt in by annotation.
  repair: true
  # Also delete a primary's pod in which PostgreSQL does not run, or a join Job, in Clusters that opt in to outage.
  outage: false
  # Also grow a full PVC to the size in the spec, in Clusters that opt in to resize.
  resize: false
  # Also discard and clone a standby whose WAL is gone, in Clusters that opt in to rebuild. It needs logs.
  rebuild: false
  # Read custom.conf from a pod, for the diff where the configuration cannot be rebuilt.
  exec: false
  # Read nodes, volumes and webhooks. Without it the guard replacement-can-start must be waived.
  clusterReads: true
  # Read the logs of pods in operatorNamespace, or else the release's. Some waits show only in CloudNativePG's log.
  operatorLog: true
  # Read the logs of instances that are in trouble. They can hold SQL and data; only known server messages are quoted.
  logs: false
# The admission policies that narrow each right. They need Kubernetes 1.30 or later.
confinement: true

# How it reaches /pg/status: proxy, port-forward or direct.
statusVia: proxy
maxRepairs: 3
readOnly: false
logLevel: info

replicas: 2
resources:
  requests: {cpu: 50m, memory: 160Mi}
  limits: {memory: 320Mi}
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        app.kubernetes.io/name: cnpg-unstick
priorityClassName: ""
podAnnotations: {}
podLabels: {}

disruptionBudget:
  enabled: true
networkPolicy:
  enabled: false
  # NetworkPolicy peers that may scrape metrics. Empty means any.
  metricsFrom: []
  apiServerPorts: [443, 6443, 8443]
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
  # Where your copy of the repository can be read, such as https://git.example.com/cnpg-unstick/blob/main.
  runbookBaseUrl: ""
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
