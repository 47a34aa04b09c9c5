base: &b {x: 1, list: &l [1, 2]}
spec:
  <<: [*b, {y: 2}]
  a: *l
---
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: c}}
...
