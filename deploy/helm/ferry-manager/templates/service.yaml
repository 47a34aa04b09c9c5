apiVersion: v1
kind: Service
metadata:
  {{- include "ferry.metadata" . | nindent 2 }}
  namespace: {{ .Release.Namespace | quote }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "ferry.labels" . | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: https, appProtocol: https}
{{- with .Values.ingress }}
{{- if .enabled }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "ferry.metadata" $ | nindent 2 }}
  namespace: {{ $.Release.Namespace | quote }}
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tlsSecret }}
  tls:
    - hosts: [{{ quote .host }}]
      secretName: {{ quote .tlsSecret }}
  {{- end }}
  rules:
    - host: {{ required "ingress.host must be set when ingress.enabled is" .host | quote }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ $.Release.Name | quote }}
                port: {name: https}
{{- end }}
{{- end }}
