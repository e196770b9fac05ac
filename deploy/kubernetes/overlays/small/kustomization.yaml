# Taskyard with a PostgreSQL of its own: one pod on one volume.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: taskyard
resources:
  - ../../base
  - postgres.yaml
  - database-policy.yaml
patches:
  - path: task-store.yaml
