# Generated from deploy/helm/taskyard by `make manifests`.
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
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: scheduler
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector: {matchLabels: {app.kubernetes.io/name: scheduler}}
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
apiVersion: apps/v1
kind: Deployment
metadata:
  name: scheduler
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector: {matchLabels: {app.kubernetes.io/name: scheduler}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: scheduler}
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
          labelSelector: {matchLabels: {app.kubernetes.io/name: scheduler}}
      containers:
        - name: main
          image: "taskyard:0.1.0"
          args: [serve, scheduler]
          envFrom:
            - configMapRef: {name: settings}
          env:
            - name: TASKYARD_LISTEN
              value: 0.0.0.0:7600
            - name: TASKYARD_TLS_CERT
              value: /etc/taskyard/tls/tls.crt
            - name: TASKYARD_TLS_KEY
              value: /etc/taskyard/tls/tls.key
            - name: TASKYARD_STORE
              value: task-store:7601
            - name: TASKYARD_SERVICE_TOKEN
              valueFrom:
                secretKeyRef:
                  key: TASKYARD_SERVICE_TOKEN
                  name: tokens
          ports:
            - {name: health, containerPort: 7690}
            - {name: metrics, containerPort: 9090}
            - containerPort: 7600
              name: grpc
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
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 250m
              memory: 256Mi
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
          secret: {secretName: scheduler-tls, defaultMode: 288}  # 0440
