# The scheduler, too, asks every caller for a certificate. The task-store always does.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Deployment, name: scheduler}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value: {name: TASKYARD_TLS_CLIENT_CA, value: /etc/taskyard/tls/ca.crt}
  - target: {kind: Deployment, name: runtime|connector}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value: {name: TASKYARD_TLS_CERT, value: /etc/taskyard/tls/tls.crt}
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value: {name: TASKYARD_TLS_KEY, value: /etc/taskyard/tls/tls.key}
