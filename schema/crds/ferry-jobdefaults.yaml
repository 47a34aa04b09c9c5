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
      schema:
        openAPIV3Schema:
          description: What fills the gaps in a namespace's jobs.
          type: object
          properties:
            spec:
              type: object
              properties:
                labels:
                  type: object
                  additionalProperties: {type: string}
                annotations:
                  type: object
                  additionalProperties: {type: string}
                overrides:
                  description: Defaults for pod templates.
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
