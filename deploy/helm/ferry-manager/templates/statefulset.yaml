apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "ferry.metadata" . | nindent 2 }}
  namespace: {{ .Release.Namespace | quote }}
spec:
  # One manager owns the data. Jobs keep running while it restarts.
  replicas: 1
  serviceName: {{ .Release.Name | quote }}
  # The default policy would not replace a pod that never became ready, even to correct it.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "ferry.labels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "ferry.labels" . | nindent 8 }}
    spec:
      serviceAccountName: {{ .Release.Name | quote }}
      automountServiceAccountToken: {{ .Values.attach.enabled }}
      enableServiceLinks: false
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      priorityClassName: {{ quote .Values.priorityClassName }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: manager
          image: {{ .Values.image | default (print "ferry:" .Chart.AppVersion) | quote }}
          args:
            - manager
            - --data-dir
            - /data
            - --listen
            - 0.0.0.0:7443
            {{- $hosts := .Values.hosts }}
            {{- if .Values.attach.enabled }}
            - --attach
            - in-cluster
            - --webhook-service
            - {{ .Release.Namespace }}/{{ .Release.Name }}
            {{- else }}
            {{- $hosts = append $hosts (printf "%s.%s.svc" .Release.Name .Release.Namespace) }}
            {{- end }}
            {{- if .Values.ingress.enabled }}
            {{- $hosts = append $hosts .Values.ingress.host }}
            {{- end }}
            {{- range uniq $hosts }}
            - --tls-name
            - {{ quote . }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            # For `kubectl exec ... -- ferry ...`.
            - {name: KUBECONFIG, value: /data/admin.kubeconfig}
            {{- range .Values.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: https, containerPort: 7443}
          # Reading a large queue back takes a while.
          startupProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            timeoutSeconds: 10
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: scratch, mountPath: /tmp}
      volumes:
        # For SQLite's temporary files.
        - {name: scratch, emptyDir: {}}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ quote .Values.storage.size }}
