apiVersion: apps/v1
kind: Deployment
metadata:
  name: task-store
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: task-store}
  template:
    metadata:
      labels: {app.kubernetes.io/name: task-store}
    spec:
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app.kubernetes.io/name: task-store}}
      containers:
        - name: main
          image: taskyard
          args: [serve, task-store]
          envFrom:
            - configMapRef: {name: settings}
          env:
            - {name: TASKYARD_LISTEN, value: "0.0.0.0:7601"}
            - {name: TASKYARD_TLS_CERT, value: /etc/taskyard/tls/tls.crt}
            - {name: TASKYARD_TLS_KEY, value: /etc/taskyard/tls/tls.key}
            - {name: TASKYARD_TLS_CLIENT_CA, value: /etc/taskyard/tls/ca.crt}
            - name: TASKYARD_SERVICE_TOKEN
              valueFrom: {secretKeyRef: {name: tokens, key: TASKYARD_SERVICE_TOKEN}}
            - name: TASKYARD_OPERATOR_TOKEN
              valueFrom: {secretKeyRef: {name: tokens, key: TASKYARD_OPERATOR_TOKEN}}
            - name: TASKYARD_MEMBER_TOKEN
              valueFrom: {secretKeyRef: {name: tokens, key: TASKYARD_MEMBER_TOKEN}}
            - name: TASKYARD_RUNTIME_TOKEN
              valueFrom: {secretKeyRef: {name: tokens, key: TASKYARD_RUNTIME_TOKEN}}
            - name: TASKYARD_CONNECTOR_TOKEN
              valueFrom: {secretKeyRef: {name: tokens, key: TASKYARD_CONNECTOR_TOKEN, optional: true}}
          ports:
            - {name: grpc, containerPort: 7601}
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            limits: {memory: 1Gi}
      volumes:
        - name: tls
          secret: {secretName: task-store-tls, defaultMode: 288}  # 0440
---
# Headless, so that callers see every replica and take turns among them. The name keeps resolving while no
# replica is ready, or a cached empty answer would prolong an outage.
apiVersion: v1
kind: Service
metadata:
  name: task-store
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: task-store}
  ports:
    - {name: grpc, port: 7601, targetPort: grpc}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: task-store
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: task-store}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: task-store
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: task-store}
  policyTypes: [Ingress]  # the overlay, which knows the database, opens the way to it
  ingress:
    - from:
        - podSelector: {matchLabels: {app.kubernetes.io/name: scheduler}}
      ports: [{port: 7601}]
