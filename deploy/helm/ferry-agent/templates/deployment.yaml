{{- if not .Values.existingSecret }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "ferry.metadata" . | nindent 2 }}
  namespace: {{ .Release.Namespace | quote }}
data:
  kubeconfig: {{ required "give the output of `ferry cluster add` with --set-file credential=FILE, or set existingSecret" .Values.credential | b64enc | quote }}
---
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "ferry.metadata" . | nindent 2 }}
  namespace: {{ .Release.Namespace | quote }}
spec:
  # The manager takes one agent per cluster. Jobs keep running while it restarts.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "ferry.labels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "ferry.labels" . | nindent 8 }}
      annotations:
        # So that a new credential restarts the agent.
        ferry.dev/credential-checksum: {{ sha256sum .Values.credential | quote }}
    spec:
      serviceAccountName: {{ .Release.Name | quote }}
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
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: agent
          image: {{ .Values.image | default (print "ferry:" .Chart.AppVersion) | quote }}
          args:
            - agent
            - --manager
            - /etc/ferry/kubeconfig
            - --backend
            - kubernetes
            - --health-listen
            - 0.0.0.0:8081
            {{- range ternary (list "*") (uniq .Values.namespaces) (has "*" .Values.namespaces) }}
            - --namespace
            - {{ quote . }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env: {{ toJson .Values.env }}
          # It passes while the manager is unreachable, since a restart would not help with that.
          livenessProbe:
            httpGet: {path: /healthz, port: 8081}
            timeoutSeconds: 10
            failureThreshold: 6
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: credential, mountPath: /etc/ferry, readOnly: true}
      volumes:
        - name: credential
          secret:
            secretName: {{ .Values.existingSecret | default .Release.Name | quote }}
            defaultMode: 0440
