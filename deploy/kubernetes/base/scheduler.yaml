apiVersion: apps/v1
kind: Deployment
metadata:
  name: scheduler
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: scheduler}
  template:
    metadata:
      labels: {app.kubernetes.io/name: scheduler}
    spec:
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app.kubernetes.io/name: scheduler}}
      containers:
        - name: main
          image: taskyard
          args: [serve, scheduler]
          envFrom:
            - configMapRef: {name: settings}
          env:
            - {name: TASKYARD_LISTEN, value: "0.0.0.0:7600"}
            - {name: TASKYARD_TLS_CERT, value: /etc/taskyard/tls/tls.crt}
            - {name: TASKYARD_TLS_KEY, value: /etc/taskyard/tls/tls.key}
            - {name: TASKYARD_STORE, value: "task-store:7601"}
            - name: TASKYARD_SERVICE_TOKEN
              valueFrom: {secretKeyRef: {name: tokens, key: TASKYARD_SERVICE_TOKEN}}
          ports:
            - {name: grpc, containerPort: 7600}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1Gi}
      volumes:
        - name: tls
          secret: {secretName: scheduler-tls, defaultMode: 288}  # 0440
---
# Headless, so that callers see every replica and take turns among them. The name keeps resolving while no
# replica is ready, or a cached empty answer would prolong an outage.
apiVersion: v1
kind: Service
metadata:
  name: scheduler
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: scheduler}
  ports:
    - {name: grpc, port: 7600, targetPort: grpc}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: scheduler
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: scheduler}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: scheduler
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: scheduler}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 7600}]  # the public API, from anywhere
  egress:
    - to:
        - podSelector: {matchLabels: {app.kubernetes.io/name: task-store}}
      ports: [{port: 7601}]
