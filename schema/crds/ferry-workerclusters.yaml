apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workerclusters.ferry.dev
  labels: {app.kubernetes.io/part-of: ferry}
spec:
  group: ferry.dev
  scope: Cluster
  names:
    kind: WorkerCluster
    plural: workerclusters
    singular: workercluster
    shortNames: [wc]
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Cordoned, type: boolean, jsonPath: .spec.unschedulable}
        - {name: Backend, type: string, jsonPath: .status.backend}
        - {name: Nodes, type: integer, jsonPath: .status.readyNodes}
        - {name: Jobs, type: integer, jsonPath: .status.jobs}
        - {name: Free GPUs, type: string, jsonPath: '.status.free.nvidia\.com/gpu'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: A cluster that runs jobs, through its agent.
          type: object
          properties:
            spec:
              type: object
              default: {}
              properties:
                unschedulable:
                  description: Place no new jobs here.
                  type: boolean
                drain:
                  description: Place no new jobs here, and stop and requeue those that are here.
                  type: boolean
                startTimeout:
                  description: How long a job's pods may stay unbound before it is withdrawn.
                  type: string
                  pattern: '^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$'
                  default: 10m
                finishTimeout:
                  description: How long pods may go on once their job has succeeded. The default is 5m.
                  type: string
                  pattern: '^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$'
                recoveryTimeout:
                  description: How long a job may stay below its minimum before it is placed again. The default is 10m.
                  type: string
                  pattern: '^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$'
                maxGracePeriod:
                  description: The longest that the pods of a job that Ferry evicts may take to end. The default is 15m.
                  type: string
                  pattern: '^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$'
                steerPods:
                  description: Have pods prefer the nodes that Ferry chose for them. The default is true.
                  type: boolean
                avoidSuspectNodes:
                  description: Keep jobs off the nodes on which jobs keep failing. The default is true.
                  type: boolean
                autoscaling:
                  description: Node groups that the cluster can grow.
                  type: array
                  maxItems: 64
                  items:
                    type: object
                    required: [name, maxNodes, allocatable]
                    properties:
                      name: {type: string, minLength: 1, maxLength: 63}
                      maxNodes: {type: integer, minimum: 0, maximum: 100000}
                      allocatable:
                        description: The resources of one node.
                        type: object
                        additionalProperties: {x-kubernetes-int-or-string: true}
                      labels:
                        type: object
                        additionalProperties: {type: string}
                      taints:
                        type: array
                        items:
                          type: object
                          required: [key, effect]
                          properties:
                            key: {type: string}
                            value: {type: string}
                            effect: {type: string, enum: [NoSchedule, PreferNoSchedule, NoExecute]}
                overrides:
                  description: Changes to the pods of jobs that run here. They may not set resources.
                  type: array
                  items:
                    type: object
                    properties:
                      podSets:
                        description: The pod sets to change. Without it, all of them.
                        type: array
                        items: {type: string}
                      template:
                        description: Part of a pod template. A container named "*" stands for any.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      imageRegistry:
                        description: Replaces the registry of every image.
                        type: string
            status:
              description: The agent's connection, and the cluster's nodes, resources and jobs.
              type: object
              x-kubernetes-preserve-unknown-fields: true
