# Generated from deploy/helm/taskyard by `make manifests`.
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
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gateway
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector: {matchLabels: {app.kubernetes.io/name: gateway}}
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
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector: {matchLabels: {app.kubernetes.io/name: gateway}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: gateway}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9090"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app.kubernetes.io/name: gateway}}
      containers:
        - name: main
          image: "taskyard:0.1.0"
          args: [serve, gateway]
          envFrom:
            - configMapRef: {name: settings}
          env:
            - name: TASKYARD_LISTEN
              value: 0.0.0.0:7680
            - name: TASKYARD_TLS_CERT
              value: /etc/taskyard/tls/tls.crt
            - name: TASKYARD_TLS_KEY
              value: /etc/taskyard/tls/tls.key
            - name: TASKYARD_SERVER
              value: scheduler:7600
          ports:
            - {name: health, containerPort: 7690}
            - {name: metrics, containerPort: 9090}
            - containerPort: 7680
              name: https
          # The kubelet's gRPC probes cannot speak TLS, so they have a port of their own.
          startupProbe:
            grpc: {port: 7690, service: liveness}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          livenessProbe:
            grpc: {port: 7690, service: liveness}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            grpc: {port: 7690}
            periodSeconds: 5
            timeoutSeconds: 3
          lifecycle:
            preStop:
              sleep:
                seconds: 5
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 100m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tls, mountPath: /etc/taskyard/tls, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
        - name: tls
          secret: {secretName: gateway-tls, defaultMode: 288}  # 0440
