# Generated from deploy/helm/taskyard by `make manifests`.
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
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: connector
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector: {matchLabels: {app.kubernetes.io/name: connector}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: connector
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector: {matchLabels: {app.kubernetes.io/name: connector}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: connector}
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
          labelSelector: {matchLabels: {app.kubernetes.io/name: connector}}
      containers:
        - name: main
          image: "taskyard:0.1.0"
          args: [serve, connector]
          envFrom:
            - configMapRef: {name: settings}
            - secretRef: {name: connector-secrets, optional: true}
          env:
            - name: TASKYARD_SERVER
              value: scheduler:7600
            - name: TASKYARD_TOKEN
              valueFrom:
                secretKeyRef:
                  key: TASKYARD_CONNECTOR_TOKEN
                  name: tokens
          ports:
            - {name: health, containerPort: 7690}
            - {name: metrics, containerPort: 9090}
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
              memory: 512Mi
            requests:
              cpu: 50m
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
          secret: {secretName: connector-tls, defaultMode: 288}  # 0440
