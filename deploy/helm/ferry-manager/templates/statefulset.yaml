apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "ferry.metadata" . | nindent 2 }}
  namespace: {{ .Release.Namespace | quote }}
spec:
  replicas: {{ include "ferry.replicas" . }}
  {{- if .Values.attach.enabled }}
  # Time for a new pod to copy the leader's history, before a rolling update stops the next.
  minReadySeconds: 15
  {{- end }}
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
      {{- if .Values.attach.enabled }}
      {{- $antiAffinity := .Values.antiAffinity | default "preferred" }}
      {{- if not (has $antiAffinity (list "preferred" "required")) }}
      {{- fail (printf "antiAffinity must be preferred or required, not %v" $antiAffinity) }}
      {{- end }}
      {{- $peers := dict "matchLabels" (include "ferry.labels" . | fromYaml) | toJson }}
      affinity:
        podAntiAffinity:
          {{- if eq $antiAffinity "required" }}
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {{ $peers }}}
          {{- end }}
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm: {topologyKey: kubernetes.io/hostname, labelSelector: {{ $peers }}}
            - weight: 50
              podAffinityTerm: {topologyKey: topology.kubernetes.io/zone, labelSelector: {{ $peers }}}
      {{- end }}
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
            - --replica-url
            - https://$(POD_NAME).{{ .Release.Namespace }}.svc:7443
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
            {{- if .Values.attach.enabled }}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            {{- end }}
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
            {{- if .Values.attach.enabled }}
            # The Service should drop a hung replica about as soon as the others replace it.
            periodSeconds: 2
            timeoutSeconds: 3
          # It goes on serving while the Service drops it, and only then hands over.
          lifecycle:
            preStop:
              exec: {command: [sleep, "5"]}
            {{- else }}
            timeoutSeconds: 10
            {{- end }}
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
