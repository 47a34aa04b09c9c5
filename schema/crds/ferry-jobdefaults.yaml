apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: jobdefaults.ferry.dev
  labels: {app.kubernetes.io/part-of: ferry}
spec:
  group: ferry.dev
  scope: Namespaced
  names:
    kind: JobDefaults
    plural: jobdefaults
    singular: jobdefaults
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Queue, type: string, jsonPath: .spec.queue}
        - {name: Priority, type: string, jsonPath: .spec.priorityClass}
        - {name: GPUs, type: integer, jsonPath: .spec.gpus}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: What fills the gaps in a namespace's jobs.
          type: object
          properties:
            spec:
              type: object
              properties:
                queue: {description: A LocalQueue., type: string, maxLength: 63}
                priorityClass: {description: A WorkloadPriorityClass., type: string, maxLength: 63}
                image: {type: string}
                gpus: {description: Per pod., type: integer, minimum: 0}
                cpu: {description: Per pod., x-kubernetes-int-or-string: true}
                memory: {description: Per pod., x-kubernetes-int-or-string: true}
                env:
                  type: array
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: {type: string, minLength: 1}
                      value: {type: string}
                      valueFrom: {type: object, x-kubernetes-preserve-unknown-fields: true}
                overrides:
                  description: Further defaults for pods.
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
