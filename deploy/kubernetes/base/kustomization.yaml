# Everything but the database. The Secrets are those that deploy/secrets describes.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: taskyard
resources:
  - namespace.yaml
  - task-store.yaml
  - scheduler.yaml
  - gateway.yaml
  - connector.yaml
  - runtime.yaml
patches:
  - path: every-deployment.yaml
    target: {kind: Deployment}
configMapGenerator:
  - name: settings
    literals:
      - TASKYARD_LOG_FORMAT=json
      - TASKYARD_HEALTH_LISTEN=0.0.0.0:7690
      - TASKYARD_METRICS_LISTEN=0.0.0.0:9090
      - TASKYARD_TLS_CA=/etc/taskyard/tls/ca.crt
      - TASKYARD_CONSOLE_URL=https://localhost:7680  # where links in notifications lead
      - TASKYARD_DRAIN_TIMEOUT=5m  # the runtimes' grace period must follow it
images:
  - {name: taskyard, newTag: 0.1.0}
  - {name: taskyard-runtime, newTag: 0.1.0}
