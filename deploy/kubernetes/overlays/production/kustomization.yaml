# Taskyard on a PostgreSQL that you run elsewhere. Set the gateway's name below and the database's address
# in database-policy.yaml, and create the Secret `database` with the keys `url` and `ca.crt`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: taskyard
resources:
  - ../../base
  - database-policy.yaml
components:
  - ../../components/mutual-tls
  - ../../components/autoscaling
patches:
  - path: task-store.yaml
configMapGenerator:
  - name: settings
    behavior: merge
    literals:
      - TASKYARD_ALLOWED_HOST=taskyard.example.com
      - TASKYARD_CONSOLE_URL=https://taskyard.example.com
