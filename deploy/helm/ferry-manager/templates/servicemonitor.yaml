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
      relabelings:
        # The name that the alert rules expect, whatever the release is called.
        - {targetLabel: job, replacement: ferry}
        {{- if $.Values.attach.enabled }}
        # Every replica gives the leader's figures. This makes one target of all the pods, so that
        # nothing is counted twice and each series goes on through a failover.
        - {targetLabel: __address__, replacement: "{{ $.Release.Name }}.{{ $.Release.Namespace }}.svc:443"}
        - {action: labeldrop, regex: pod|container|node}
        {{- end }}
{{- end }}
{{- end }}
