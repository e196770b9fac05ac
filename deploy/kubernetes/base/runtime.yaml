# Generated from deploy/helm/taskyard by `make manifests`.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: runtime
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: runtime}
  policyTypes: [Egress]
  egress:
    - to:
        - podSelector: {matchLabels: {app.kubernetes.io/name: scheduler}}
      ports: [{port: 7600}]
    # Models, git hosts and package registries, but no private network and no cloud's metadata service.
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
      ports: [{port: 22}, {port: 80}, {port: 443}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: runtime
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector: {matchLabels: {app.kubernetes.io/name: runtime}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: runtime
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector: {matchLabels: {app.kubernetes.io/name: runtime}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: runtime}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9090"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 600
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
          labelSelector: {matchLabels: {app.kubernetes.io/name: runtime}}
      containers:
        - name: main
          image: "taskyard-runtime:0.1.0"
          args: [serve, runtime-agent]
          envFrom:
            - configMapRef: {name: settings}
            - secretRef: {name: tool-keys, optional: true}
          env:
            - name: TASKYARD_SERVER
              value: scheduler:7600
            - name: TASKYARD_TOKEN
              valueFrom:
                secretKeyRef:
                  key: TASKYARD_RUNTIME_TOKEN
                  name: tokens
            - name: TASKYARD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: TASKYARD_DATA_DIR
              value: /var/lib/taskyard/runtime
            - name: TASKYARD_SLOTS
              value: "4"
            - name: TASKYARD_SSH_DIR
              value: /etc/taskyard/ssh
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
              ephemeral-storage: 30Gi
              memory: 8Gi
            requests:
              cpu: "1"
              ephemeral-storage: 5Gi
              memory: 2Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tls, mountPath: /etc/taskyard/tls, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            - mountPath: /var/lib/taskyard
              name: data
            - mountPath: /home/taskyard
              name: home
            - mountPath: /etc/taskyard/ssh
              name: git-ssh
              readOnly: true
      volumes:
        - {name: tmp, emptyDir: {}}
        - emptyDir: {}
          name: data
        - emptyDir: {}
          name: home
        - name: git-ssh
          secret:
            defaultMode: 288
            optional: true
            secretName: git-ssh
        - name: tls
          secret: {secretName: runtime-tls, defaultMode: 288}  # 0440
