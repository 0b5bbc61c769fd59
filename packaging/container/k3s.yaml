# flowsentry on each node with the label flowsentry=enabled. docs/fleet.md has the two secrets.
apiVersion: v1
kind: Namespace
metadata:
  name: flowsentry
  labels:
    # The other levels forbid a node's folders and network.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: flowsentry
  namespace: flowsentry
spec:
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: flowsentry
  # A version that fails at its first frames stops the rollout at one node.
  minReadySeconds: 30
  template:
    metadata:
      labels: *labels
    spec:
      nodeSelector:
        flowsentry: enabled
      # For finding cameras, for RTSP over UDP, and so that links lead to the node.
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      automountServiceAccountToken: false
      enableServiceLinks: false
      # It stops within 5 s.
      terminationGracePeriodSeconds: 10
      securityContext:
        runAsNonRoot: true
        # With K3s's nonroot-devices, the device nodes belong to this user.
        runAsUser: 8420
        runAsGroup: 8420
        fsGroup: 8420
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        # The kubelet makes a hostPath for root, and fsGroup does not apply to one.
        - name: own-state
          image: &image localhost/flowsentry:latest
          imagePullPolicy: IfNotPresent
          command: [chown, "8420:8420", /state]
          workingDir: /
          securityContext:
            runAsNonRoot: false
            runAsUser: 0
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL], add: [CHOWN]}
          volumeMounts:
            - {name: state, mountPath: /state}
      containers:
        - name: flowsentry
          image: *image
          imagePullPolicy: IfNotPresent
          envFrom:
            - secretRef: {name: fleet}
          env:
            - name: FLOWSENTRY__NODE
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
            - {name: FLOWSENTRY__WEB__LISTEN, value: "0.0.0.0:8420"}
          ports:
            - {name: web, containerPort: 8420}
          resources:
            # No limit on the CPU: throttling drops frames.
            requests: {cpu: 250m, memory: 512Mi}
            limits: {devic.es/flowsentry-gpu: 1}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/flowsentry}
            # A pod sees its own node's cameras and passwords alone.
            - name: nodes
              subPathExpr: $(FLOWSENTRY__NODE).toml
              mountPath: /etc/flowsentry/flowsentry.toml
              readOnly: true
          terminationMessagePolicy: FallbackToLogsOnError
          # Not /healthz: one camera that is away would restart the pod, or hold up a rollout.
          # On the node's loopback, /metrics needs neither TLS nor a token.
          startupProbe:
            httpGet: &answers {host: 127.0.0.1, port: web, path: /metrics}
            timeoutSeconds: 5
            periodSeconds: 5
            # An upgrade of a large history, or a restore, comes before the first answer.
            failureThreshold: 120
          readinessProbe: {httpGet: *answers, timeoutSeconds: 5}
          # Two minutes, since it does not answer while it starts afresh for a restore.
          livenessProbe: {httpGet: *answers, timeoutSeconds: 5, periodSeconds: 10, failureThreshold: 12}
      volumes:
        # Not /var/lib/flowsentry, which a package on the node would keep for another user.
        - name: state
          hostPath: {path: /var/lib/flowsentry-pod, type: DirectoryOrCreate}
        - name: nodes
          secret: {secretName: nodes, defaultMode: 0440}
---
# A device that is mounted as a hostPath is refused by the pod's cgroup, unless the pod is
# privileged. One that a device plugin hands out is allowed.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: flowsentry-devices
  namespace: flowsentry
spec:
  selector:
    matchLabels: &plugin
      app.kubernetes.io/name: flowsentry-devices
  template:
    metadata:
      labels: *plugin
    spec:
      nodeSelector:
        flowsentry: enabled
      priorityClassName: system-node-critical
      automountServiceAccountToken: false
      containers:
        - name: generic-device-plugin
          image: ghcr.io/squat/generic-device-plugin:0.2.0
          args:
            - --domain=devic.es
            - --device
            # Each path must exist on each node. A folder stands for the devices in it.
            - |
              name: flowsentry-gpu
              groups:
                - paths:
                    - path: /dev/dri
          resources:
            requests: {cpu: 10m, memory: 20Mi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: plugins, mountPath: /var/lib/kubelet/device-plugins}
            - {name: dev, mountPath: /dev}
      volumes:
        - name: plugins
          hostPath: {path: /var/lib/kubelet/device-plugins}
        - name: dev
          hostPath: {path: /dev}
