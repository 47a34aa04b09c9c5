{{- with .Values.serviceMonitor }}
{{- if .enabled }}
{{- $secret := required "serviceMonitor.secret must be set when serviceMonitor.enabled is" .secret }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "ferry.metadata" $ | nindent 2 }}
    {{- range $name, $value := .labels }}
    {{ quote $name }}: {{ quote $value }}
    {{- end }}
  namespace: {{ $.Release.Namespace | quote }}
spec:
  selector:
    matchLabels:
      {{- include "ferry.labels" $ | nindent 6 }}
  endpoints:
    - port: https
      scheme: https
      authorization:
        credentials: {name: {{ quote $secret }}, key: token}
      tlsConfig:
        serverName: {{ $.Release.Name }}.{{ $.Release.Namespace }}.svc
        ca:
          secret: {name: {{ quote $secret }}, key: ca.crt}
      # The name that the alert rules expect, whatever the release is called.
      relabelings:
        - {targetLabel: job, replacement: ferry}
{{- end }}
{{- end }}
