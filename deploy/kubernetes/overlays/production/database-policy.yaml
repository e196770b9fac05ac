# Generated from deploy/helm/taskyard by `make manifests`.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: task-store-to-database
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: task-store}
  policyTypes: [Egress]
  egress:
    - to:
        - ipBlock: {cidr: "192.0.2.0/24"}  # your database's network
      ports: [{port: 5432}]
