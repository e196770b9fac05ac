# The Secrets that the manifests expect, from what ./generate makes. Any other source will do, such as
# cert-manager or a vault, if it gives the same names and keys.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: taskyard
generatorOptions:
  disableNameSuffixHash: true
secretGenerator:
  - name: tokens
    envs: [generated/tokens.env]
  - name: task-store-tls
    type: kubernetes.io/tls
    files: [generated/ca.crt, tls.crt=generated/task-store.crt, tls.key=generated/task-store.key]
  - name: scheduler-tls
    type: kubernetes.io/tls
    files: [generated/ca.crt, tls.crt=generated/scheduler.crt, tls.key=generated/scheduler.key]
  - name: gateway-tls
    type: kubernetes.io/tls
    files: [generated/ca.crt, tls.crt=generated/gateway.crt, tls.key=generated/gateway.key]
  - name: runtime-tls
    type: kubernetes.io/tls
    files: [generated/ca.crt, tls.crt=generated/runtime.crt, tls.key=generated/runtime.key]
  - name: connector-tls
    type: kubernetes.io/tls
    files: [generated/ca.crt, tls.crt=generated/connector.crt, tls.key=generated/connector.key]
  - name: postgres-tls
    type: kubernetes.io/tls
    files: [generated/ca.crt, tls.crt=generated/postgres.crt, tls.key=generated/postgres.key]
