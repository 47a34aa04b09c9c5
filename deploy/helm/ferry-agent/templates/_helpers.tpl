{{- define "ferry.labels" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "ferry.metadata" -}}
name: {{ .Release.Name | quote }}
labels:
  {{- include "ferry.labels" . | nindent 2 }}
{{- end }}
