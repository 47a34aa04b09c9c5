{{- /* cli/agent_manifest.c grants the same, and a test compares the two. */}}
{{- define "ferry.jobRules" -}}
{{- range $group, $resources := .Values.jobKinds -}}
- apiGroups: [{{ quote $group }}]
  resources: {{ toJson $resources }}
  verbs: [get, list, watch, create, patch, delete]
{{ if has "trainjobs" $resources -}}
# Each TrainJob gets a runtime of its own.
- apiGroups: [{{ quote $group }}]
  resources: [trainingruntimes]
  verbs: [get, create, delete]
{{ end -}}
{{ end -}}
# To mark the indexes and stages that an earlier attempt finished.
- apiGroups: [batch]
  resources: [jobs/status]
  verbs: [patch]
# To see what a job needs, and to bring copies of what is labelled for that.
- apiGroups: [""]
  resources: [configmaps, secrets]
  verbs: [get, list, watch, create, update, delete]
- apiGroups: [""]
  resources: [serviceaccounts]
  verbs: [list, watch]
# The agent also makes a job's own claims, so that they outlive its attempts.
- apiGroups: [""]
  resources: [persistentvolumeclaims]
  verbs: [get, list, watch, create]
- apiGroups: [""]
  resources: [pods]
  verbs: [delete]
- apiGroups: [""]
  resources: [pods/log]
  verbs: [get]
# To pass on the cluster's warnings about a job, and to tell whose ReplicaSet one is about.
- apiGroups: [""]
  resources: [events]
  verbs: [list, watch]
- apiGroups: [apps]
  resources: [replicasets]
  verbs: [get]
{{- end }}

{{- define "ferry.subjects" -}}
subjects:
  - kind: ServiceAccount
    name: {{ .Release.Name | quote }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}

{{- if not .Values.namespaces }}
{{- fail "namespaces must name at least one namespace, or \"*\"" }}
{{- end }}
{{- $anywhere := has "*" .Values.namespaces }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "ferry.metadata" . | nindent 2 }}
  namespace: {{ .Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "ferry.metadata" . | nindent 2 }}
rules:
  # Free room depends on every pod, not only on Ferry's.
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [list, watch]
  # So that `ferry doctor` can tell which are missing.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  # So that a job can name a class that only this cluster has.
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  # A RuntimeClass adds a node selector and tolerations to its pods.
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  # This namespace's UID is the cluster's identity.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]
  {{- if $anywhere }}
  {{- include "ferry.jobRules" . | nindent 2 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "ferry.metadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ .Release.Name | quote }}
{{ include "ferry.subjects" . }}
{{- if not $anywhere }}
{{- range uniq .Values.namespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "ferry.metadata" $ | nindent 2 }}
  namespace: {{ quote . }}
rules:
  {{- include "ferry.jobRules" $ | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "ferry.metadata" $ | nindent 2 }}
  namespace: {{ quote . }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $.Release.Name | quote }}
{{ include "ferry.subjects" $ }}
{{- end }}
{{- end }}
