# For clusters without Kueue. It holds any fields; the manager checks and converts them.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: multikueueconfigs.kueue.x-k8s.io
  labels: {app.kubernetes.io/part-of: ferry}
spec:
  group: kueue.x-k8s.io
  scope: Cluster
  names:
    kind: MultiKueueConfig
    plural: multikueueconfigs
    singular: multikueueconfig
    shortNames: [mkconf]
  versions:
    - name: v1beta2
      served: true
      storage: true
      schema: &schema
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
    - name: v1beta1
      served: true
      storage: false
      schema: *schema
