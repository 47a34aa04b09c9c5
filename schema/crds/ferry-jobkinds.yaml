apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: jobkinds.ferry.dev
  labels: {app.kubernetes.io/part-of: ferry}
spec:
  group: ferry.dev
  scope: Cluster
  names:
    kind: JobKind
    plural: jobkinds
    singular: jobkind
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Kind, type: string, jsonPath: .spec.kind}
        - {name: Version, type: string, jsonPath: .spec.version}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: Makes another kind a job. A path is field names joined by dots.
          type: object
          required: [spec]
          x-kubernetes-validations:
            - rule: self.metadata.name == self.spec.plural + '.' + self.spec.group
              message: the name must be the plural and the group, joined by a dot
          properties:
            spec:
              type: object
              required: [group, version, kind, plural, podSets, running]
              x-kubernetes-validations:
                - rule: self.kind == oldSelf.kind && self.version == oldSelf.version
                  message: kind and version cannot be changed
              properties:
                group: {type: string, maxLength: 253}
                version: {type: string, maxLength: 63}
                kind: {type: string, maxLength: 63}
                plural: {type: string, maxLength: 63}
                podSets:
                  type: array
                  minItems: 1
                  items:
                    type: object
                    required: [template]
                    properties:
                      name: {description: The name of a single pod set., type: string}
                      forEach: {description: The path of a list or map of pod sets., type: string}
                      nameFrom: {description: The path of a list item's name., type: string}
                      template: {description: The path of the pod template., type: string}
                      count: {description: The path of the number of pods., type: string}
                suspend: &path {description: The path of the field with this meaning., type: string}
                managedBy: *path
                ttlSecondsAfterFinished: *path
                activeDeadlineSeconds: *path
                running: &sign
                  description: The condition that is True in this state, or a path and its values.
                  type: object
                  properties:
                    condition: {type: string}
                    path: {type: string}
                    values: {type: array, items: {type: string}}
                succeeded: *sign
                failed: *sign
