# The defaults make a small installation with a PostgreSQL of its own. docs/kubernetes.md explains the rest.

images:
  services: taskyard
  runtime: taskyard-runtime
  tag: ""  # the chart's appVersion, if empty
  pullSecrets: []  # names of Secrets

# Variables for every service but the database. Changing one restarts the pods.
settings:
  TASKYARD_LOG_FORMAT: json
  TASKYARD_CONSOLE_URL: https://localhost:7680  # where links in notifications lead
  TASKYARD_DRAIN_TIMEOUT: 5m  # runtime.gracePeriodSeconds must follow it

# Whether the scheduler, too, asks every caller for a certificate. The task-store always does.
mutualTLS: false

database:
  # bundled: one PostgreSQL pod on one volume.
  # external: yours. The Secret `database` has its `url` and `ca.crt`, and `network` says where it is.
  # manual: you give the task-store its database, through taskStore.env and taskStore.egress.
  mode: bundled
  network: ""  # such as 10.20.0.0/24
  port: 5432  # of an external one
  image: postgres:17-bookworm
  storage: 50Gi
  storageClass: ""
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 2Gi}

# Each of the five services also takes:
#   env: more variables, as in a container's `env`
#   egress: more places that it may reach, as in a NetworkPolicy's `egress`
#   nodeSelector, tolerations: as in a pod
taskStore:
  replicas: 2
  resources:
    requests: {cpu: 500m, memory: 256Mi}
    limits: {memory: 1Gi}

scheduler:
  replicas: 2
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 1Gi}

gateway:
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 512Mi}

connector:
  replicas: 2  # Leases let one of them serve each record at a time.
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 512Mi}

runtime:
  replicas: 2  # with autoscaling, the fewest
  slots: 4  # tasks at a time in each
  gracePeriodSeconds: 600  # the drain timeout, and as long again to stop the tools and upload checkpoints
  resources:
    requests: {cpu: "1", memory: 2Gi, ephemeral-storage: 5Gi}
    limits: {memory: 8Gi, ephemeral-storage: 30Gi}
  autoscaling:
    enabled: false  # Without a metrics adapter, the pool stays at `replicas`.
    maxReplicas: 10
    workspace: default  # whose tasks are counted
