# Everything but the database. The Secrets are those that deploy/secrets describes.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: taskyard
resources:
  - namespace.yaml
  - every-pod.yaml
  - task-store.yaml
  - scheduler.yaml
  - gateway.yaml
  - connector.yaml
  - runtime.yaml
configMapGenerator:
  - name: settings
    envs: [settings.env]
images:
  - {name: taskyard, newTag: 0.1.0}
  - {name: taskyard-runtime, newTag: 0.1.0}
