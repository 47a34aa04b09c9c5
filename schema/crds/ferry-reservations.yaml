apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: reservations.ferry.dev
  labels: {app.kubernetes.io/part-of: ferry}
spec:
  group: ferry.dev
  scope: Cluster
  names:
    kind: Reservation
    plural: reservations
    singular: reservation
    shortNames: [resv]
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Start, type: string, jsonPath: .spec.start}
        - {name: End, type: string, jsonPath: .spec.end}
        - {name: Queues, type: string, jsonPath: .spec.queues}
        - {name: Nodes, type: integer, jsonPath: .status.nodeCount}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Overrunning, type: integer, jsonPath: .status.overrunningJobs}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: Keeps nodes for some queues between two dates, or closes them for maintenance.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [start, end]
              x-kubernetes-validations:
                - rule: self.end > self.start
                  message: spec.end must be after spec.start
                - rule: has(self.clusters) || has(self.nodeSelector) || has(self.nodeCount) || has(self.resources)
                  message: needs clusters, nodeSelector, nodeCount or resources; the nodeSelector {} takes every node
                - rule: '!(has(self.nodes) && has(self.nodeSelector))'
                  message: takes nodes or nodeSelector, not both
                - rule: '!has(self.nodes) || (has(self.clusters) && size(self.clusters) == 1)'
                  message: spec.clusters must name the one cluster that has spec.nodes
                - rule: '!(has(self.nodeCount) && has(self.resources))'
                  message: takes nodeCount or resources, not both
                - rule: '!has(self.nodes) || !has(self.nodeCount) || self.nodeCount <= size(self.nodes)'
                  message: spec.nodeCount is more than the number of spec.nodes
              properties:
                start: {type: string, format: date-time}
                end: {type: string, format: date-time}
                queues:
                  description: The ClusterQueues that may use the nodes. With none, nobody may.
                  type: array
                  maxItems: 64
                  x-kubernetes-list-type: set
                  items: {type: string, minLength: 1}
                clusters:
                  description: Names of WorkerClusters. Without it, all of them.
                  type: array
                  minItems: 1
                  maxItems: 64
                  x-kubernetes-list-type: set
                  items: {type: string, minLength: 1}
                nodes:
                  description: Names of nodes of the one cluster.
                  type: array
                  minItems: 1
                  maxItems: 4096
                  x-kubernetes-list-type: set
                  items: {type: string, minLength: 1}
                nodeSelector:
                  description: Labels that the nodes must have.
                  type: object
                  maxProperties: 64
                  additionalProperties: {type: string}
                nodeCount:
                  description: How many of the selected nodes to take. Without this or resources, all.
                  type: integer
                  minimum: 1
                  maximum: 4096
                resources:
                  description: Takes as many whole nodes as have these amounts between them.
                  type: object
                  minProperties: 1
                  maxProperties: 64
                  additionalProperties:
                    x-kubernetes-int-or-string: true
                    anyOf: [{type: integer}, {type: string}]
                leadTime:
                  description: How long before the start a job that states no run time is kept off.
                  type: string
                  pattern: '^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+)$'
                  default: 12h
            status:
              description: Its phase, its nodes, what it lacks, and the jobs that will run into it.
              type: object
              x-kubernetes-preserve-unknown-fields: true
