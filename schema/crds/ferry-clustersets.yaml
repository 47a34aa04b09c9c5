apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clustersets.ferry.dev
  labels: {app.kubernetes.io/part-of: ferry}
spec:
  group: ferry.dev
  scope: Cluster
  names:
    kind: ClusterSet
    plural: clustersets
    singular: clusterset
    shortNames: [cset]
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Strategy, type: string, jsonPath: .spec.strategy}
        - {name: Active, type: string, jsonPath: '.status.conditions[?(@.type=="Active")].status'}
        - {name: Ready, type: integer, jsonPath: .status.readyClusters}
        - {name: Free GPUs, type: string, jsonPath: '.status.free.nvidia\.com/gpu'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: The clusters that serve a queue, and how to choose among them.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              x-kubernetes-validations:
                - rule: has(self.clusters) != has(self.clusterSelector)
                  message: needs clusters or clusterSelector, and not both
              properties:
                clusters:
                  description: Names of WorkerClusters.
                  type: array
                  items: {type: string, minLength: 1}
                clusterSelector:
                  description: Selects WorkerClusters by label.
                  type: object
                  x-kubernetes-map-type: atomic
                  properties:
                    matchLabels:
                      type: object
                      additionalProperties: {type: string}
                    matchExpressions:
                      type: array
                      items:
                        type: object
                        required: [key, operator]
                        properties:
                          key: {type: string}
                          operator: {type: string, enum: [In, NotIn, Exists, DoesNotExist]}
                          values: {type: array, items: {type: string}}
                strategy:
                  description: Of the clusters that fit, take the least used, the most used or the first.
                  type: string
                  enum: [Spread, Pack, Ordered]
                  default: Spread
                onClusterLost:
                  description: With Requeue, two copies of a job can run at once.
                  type: string
                  enum: [Wait, Requeue]
                  default: Wait
                onNodeLost:
                  description: With Requeue, a pod on a lost node can run beside its job's next attempt. The default is that of onClusterLost.
                  type: string
                  enum: [Wait, Requeue]
                lostAfter:
                  description: How long a cluster may be silent before it counts as lost.
                  type: string
                  pattern: '^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$'
                  default: 15m
            status:
              description: The set's members and their resources.
              type: object
              x-kubernetes-preserve-unknown-fields: true
