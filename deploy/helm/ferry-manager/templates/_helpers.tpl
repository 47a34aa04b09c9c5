{{- define "ferry.labels" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "ferry.metadata" -}}
name: {{ .Release.Name | quote }}
labels:
  {{- include "ferry.labels" . | nindent 2 }}
{{- end }}

{{/* How many pods the values ask for. */}}
{{- define "ferry.wantedReplicas" -}}
{{- $count := ternary 2 1 .Values.attach.enabled }}
{{- if not (kindIs "invalid" .Values.replicas) }}
{{- $count = .Values.replicas }}
{{- end }}
{{- if not (regexMatch "^(0|[1-9][0-9]?)$" (toString $count)) }}
{{- fail (printf "replicas must be a whole number from 0 to 99, not %v" $count) }}
{{- end }}
{{- if and (gt (int $count) 1) (not .Values.attach.enabled) }}
{{- fail (printf "replicas is %v, but with attach.enabled=false there can be only 1: replicas elect their leader through the attached cluster" $count) }}
{{- end }}
{{- $count }}
{{- end }}

{{/*
Not empty while no second pod may start. A manager from before there were replicas knows no Lease,
so nothing may run beside it. And the first pod's data may have keys that it has yet to publish. A
new replica would publish others in their place, or wait for them while a rolling update waits for it.
*/}}
{{- define "ferry.awaitsFirstReplica" -}}
{{- if .Values.attach.enabled }}
{{- $namespace := .Release.Namespace }}
{{- $set := lookup "apps/v1" "StatefulSet" $namespace .Release.Name }}
{{- $pod := lookup "v1" "Pod" $namespace (print .Release.Name "-0") }}
{{- range compact (list (dig "spec" "template" "spec" "" $set) $pod.spec) }}
{{- if not (contains "--replica-url" (toJson .containers)) }}yes{{ end }}
{{- end }}
{{- $data := lookup "v1" "PersistentVolumeClaim" $namespace (print "data-" .Release.Name "-0") }}
{{- if and $data (le (dig "spec" "replicas" 0 $set | int) 1) }}
{{- if not (lookup "v1" "Secret" $namespace "ferry-manager-identity") }}yes{{ end }}
{{- end }}
{{- end }}
{{- end }}

{{/* How many pods there are to be now. */}}
{{- define "ferry.replicas" -}}
{{- $wanted := include "ferry.wantedReplicas" . | int }}
{{- if include "ferry.awaitsFirstReplica" . }}{{ min $wanted 1 }}{{ else }}{{ $wanted }}{{ end }}
{{- end }}
