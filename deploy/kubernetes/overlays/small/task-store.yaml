# Generated from deploy/helm/taskyard by `make manifests`.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: task-store
spec:
  template:
    spec:
      containers:
      - name: main
        env:
        - name: TASKYARD_DATABASE_URL
          value: postgresql://taskyard@postgres/taskyard?sslmode=verify-full&sslrootcert=/etc/taskyard/tls/ca.crt
        - name: PGPASSWORD
          valueFrom:
            secretKeyRef:
              key: POSTGRES_PASSWORD
              name: tokens
