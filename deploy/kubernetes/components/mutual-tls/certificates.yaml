# Generated from deploy/helm/taskyard by `make manifests`.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: connector
spec:
  template:
    spec:
      containers:
      - name: main
        env:
        - name: TASKYARD_TLS_CERT
          value: /etc/taskyard/tls/tls.crt
        - name: TASKYARD_TLS_KEY
          value: /etc/taskyard/tls/tls.key
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: runtime
spec:
  template:
    spec:
      containers:
      - name: main
        env:
        - name: TASKYARD_TLS_CERT
          value: /etc/taskyard/tls/tls.crt
        - name: TASKYARD_TLS_KEY
          value: /etc/taskyard/tls/tls.key
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: scheduler
spec:
  template:
    spec:
      containers:
      - name: main
        env:
        - name: TASKYARD_TLS_CLIENT_CA
          value: /etc/taskyard/tls/ca.crt
