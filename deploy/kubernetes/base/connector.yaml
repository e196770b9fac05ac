apiVersion: apps/v1
kind: Deployment
metadata:
  name: connector
spec:
  replicas: 2  # Leases let one of them serve each record at a time.
  selector:
    matchLabels: {app.kubernetes.io/name: connector}
  template:
    metadata:
      labels: {app.kubernetes.io/name: connector}
    spec:
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app.kubernetes.io/name: connector}}
      containers:
        - name: main
          image: taskyard
          args: [serve, connector]
          envFrom:
            - configMapRef: {name: settings}
            - secretRef: {name: connector-secrets, optional: true}  # NOTIFY_TEAM, FORGE_TOKEN and the like
          env:
            - {name: TASKYARD_SERVER, value: "scheduler:7600"}
            - name: TASKYARD_TOKEN
              valueFrom: {secretKeyRef: {name: tokens, key: TASKYARD_CONNECTOR_TOKEN}}
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 512Mi}
      volumes:
        - name: tls
          secret: {secretName: connector-tls, defaultMode: 288}  # 0440
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: connector
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: connector}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: connector
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: connector}
  policyTypes: [Egress]
  egress:
    - to:
        - podSelector: {matchLabels: {app.kubernetes.io/name: scheduler}}
      ports: [{port: 7600}]
    # Chats, forges and mail servers on the internet. Add a rule for one on a private network.
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
      ports: [{port: 443}, {port: 465}, {port: 587}]
