# One Reservation that keeps GPUs for a queue, and two that close hardware for maintenance.
# Change the dates and names first. docs/reservations.md explains them.
#
#   ferry apply -f deploy/examples/reservations.yaml
apiVersion: ferry.dev/v1
kind: Reservation
metadata: {name: paper-deadline}
spec:
  start: "2030-05-13T08:00:00Z"
  end: "2030-05-16T20:00:00Z"
  queues: [vision]
  resources: {nvidia.com/gpu: 16}
---
apiVersion: ferry.dev/v1
kind: Reservation
metadata: {name: power-work}
spec:
  start: "2030-06-01T06:00:00+02:00"
  end: "2030-06-01T18:00:00+02:00"
  clusters: [onprem]
  leadTime: 2d
---
apiVersion: ferry.dev/v1
kind: Reservation
metadata: {name: new-cables}
spec:
  start: "2030-06-08T09:00:00Z"
  end: "2030-06-08T11:00:00Z"
  clusters: [onprem]
  nodeSelector: {example.com/rack: r7}
