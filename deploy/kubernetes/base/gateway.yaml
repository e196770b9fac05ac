apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: gateway}
  template:
    metadata:
      labels: {app.kubernetes.io/name: gateway}
    spec:
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app.kubernetes.io/name: gateway}}
      containers:
        - name: main
          image: taskyard
          args: [serve, gateway]
          envFrom:
            - configMapRef: {name: settings}
          env:
            - {name: TASKYARD_LISTEN, value: "0.0.0.0:7680"}
            - {name: TASKYARD_TLS_CERT, value: /etc/taskyard/tls/tls.crt}
            - {name: TASKYARD_TLS_KEY, value: /etc/taskyard/tls/tls.key}
            - {name: TASKYARD_SERVER, value: "scheduler:7600"}
          ports:
            - {name: https, containerPort: 7680}
          lifecycle:
            preStop: {sleep: {seconds: 5}}  # until proxies have stopped sending to it
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 512Mi}
      volumes:
        - name: tls
          secret: {secretName: gateway-tls, defaultMode: 288}  # 0440
---
apiVersion: v1
kind: Service
metadata:
  name: gateway
spec:
  selector: {app.kubernetes.io/name: gateway}
  ports:
    - {name: https, port: 7680, targetPort: https, appProtocol: https}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gateway
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: gateway}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: gateway
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: gateway}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 7680}]  # the console and webhooks, from anywhere
  egress:
    - to:
        - podSelector: {matchLabels: {app.kubernetes.io/name: scheduler}}
      ports: [{port: 7600}]
