{{- if .Values.attach.enabled }}
{{- /*
Each pod's --replica-url. A Service of its own gives it a name whatever the StatefulSet's serviceName
is, and an address that no DNS cache can get wrong when the pod is replaced.
*/}}
{{- range until (include "ferry.wantedReplicas" . | int) }}
{{- $pod := printf "%s-%d" $.Release.Name . }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ quote $pod }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "ferry.labels" $ | nindent 4 }}
spec:
  # Replicas must reach a leader that is still catching up, or is handing over.
  publishNotReadyAddresses: true
  selector:
    {{- include "ferry.labels" $ | nindent 4 }}
    statefulset.kubernetes.io/pod-name: {{ quote $pod }}
  ports:
    - {name: replica, port: 7443, targetPort: https, appProtocol: https}
{{- end }}
{{- if gt (include "ferry.replicas" . | int) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "ferry.metadata" . | nindent 2 }}
  namespace: {{ .Release.Namespace | quote }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "ferry.labels" . | nindent 6 }}
{{- end }}
{{- end }}
