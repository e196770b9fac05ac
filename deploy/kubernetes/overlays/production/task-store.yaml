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
          valueFrom:
            secretKeyRef:
              key: url
              name: database
        - name: PGSSLMODE
          value: verify-full
        - name: PGSSLROOTCERT
          value: /etc/taskyard/database/ca.crt
        volumeMounts:
        - name: database
          mountPath: /etc/taskyard/database
          readOnly: true
      volumes:
      - name: database
        secret:
          items:
          - key: ca.crt
            path: ca.crt
          secretName: database
