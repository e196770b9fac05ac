# A pool of runtimes. They keep nothing: checkpoints carry files and sessions to the next pod.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: runtime
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: runtime}
  template:
    metadata:
      labels: {app.kubernetes.io/name: runtime}
    spec:
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app.kubernetes.io/name: runtime}}
      # The drain timeout, and as long again to stop the tools and upload their checkpoints.
      terminationGracePeriodSeconds: 600
      containers:
        - name: main
          image: taskyard-runtime
          args: [serve, runtime-agent]
          envFrom:
            - configMapRef: {name: settings}
            - secretRef: {name: tool-keys, optional: true}  # ANTHROPIC_API_KEY and the like
          env:
            - {name: TASKYARD_SERVER, value: "scheduler:7600"}
            - name: TASKYARD_TOKEN
              valueFrom: {secretKeyRef: {name: tokens, key: TASKYARD_RUNTIME_TOKEN}}
            - name: TASKYARD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - {name: TASKYARD_DATA_DIR, value: /var/lib/taskyard/runtime}
            - {name: TASKYARD_SLOTS, value: "4"}
          resources:
            requests: {cpu: "1", memory: 2Gi, ephemeral-storage: 5Gi}
            limits: {memory: 8Gi, ephemeral-storage: 30Gi}
          volumeMounts:
            - {name: data, mountPath: /var/lib/taskyard}
            - {name: home, mountPath: /home/taskyard}
      volumes:
        - {name: data, emptyDir: {}}
        - {name: home, emptyDir: {}}
        - name: tls
          secret: {secretName: runtime-tls, defaultMode: 288}  # 0440
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: runtime
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: runtime}
---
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
