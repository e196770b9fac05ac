# Generated from deploy/helm/taskyard by `make manifests`.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: runtime
spec:
  replicas: null
