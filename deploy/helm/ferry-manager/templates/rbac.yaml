apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "ferry.metadata" . | nindent 2 }}
  namespace: {{ .Release.Namespace | quote }}
{{- if .Values.attach.enabled }}
{{- $kueue := list "admissionchecks" "clusterqueues" "cohorts" "localqueues" "multikueueclusters" "multikueueconfigs" "resourceflavors" "topologies" "workloadpriorityclasses" }}
{{- $kinds := merge (dict "kueue.x-k8s.io" $kueue "ferry.dev" (list "*")) .Values.jobKinds }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "ferry.metadata" . | nindent 2 }}
rules:
  # Jobs and queues. Create, update and delete are for writes that come through Ferry's own API.
  {{- range $group, $resources := $kinds }}
  - apiGroups: [{{ quote $group }}]
    resources: {{ toJson $resources }}
    verbs: [get, list, watch, patch, create, update, delete]
  {{- if not (has "*" $resources) }}
  - apiGroups: [{{ quote $group }}]
    resources:
      {{- range $resources }}
      - {{ . }}/status
      {{- end }}
    verbs: [patch]
  {{- end }}
  {{- end }}
  # What bears on a job's charge and priority.
  - apiGroups: [""]
    resources: [namespaces, limitranges]
    verbs: [get, list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [get, list, watch]
  - apiGroups: [trainer.kubeflow.org]
    resources: [clustertrainingruntimes, trainingruntimes]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # To let people use this cluster's tokens, with the rights that they have here.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  # It installs the definitions that are missing, and its webhook.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, create]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    verbs: [create]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [ferry]
    verbs: [get, update]
  # To notice a live Kueue, which would fight it for the same jobs.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    verbs: [list]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list]
  {{- if .Values.attach.readConfigMapsAndSecrets }}
  - apiGroups: [""]
    resources: [configmaps, secrets]
    verbs: [get, list, watch]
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
subjects:
  - kind: ServiceAccount
    name: {{ .Release.Name | quote }}
    namespace: {{ .Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "ferry.metadata" . | nindent 2 }}
  namespace: {{ .Release.Namespace | quote }}
rules:
  # The Lease that elects the leader, and the Secrets that replicas share. RBAC cannot limit a
  # create to a name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [ferry-manager]
    verbs: [get, watch, update]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [ferry-manager-identity, ferry-manager-ledger]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "ferry.metadata" . | nindent 2 }}
  namespace: {{ .Release.Namespace | quote }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ .Release.Name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ .Release.Name | quote }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
