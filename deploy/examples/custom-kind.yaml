# Teaches Ferry Volcano's Job, with no rebuild. A Kubernetes worker needs Volcano, and an agent that
# may create the kind.
#
#   ferry apply -f deploy/examples/custom-kind.yaml
#   ferry submit -f deploy/examples/custom-kind-job.yaml
apiVersion: ferry.dev/v1
kind: JobKind
metadata:
  name: jobs.batch.volcano.sh
spec:
  group: batch.volcano.sh
  version: v1alpha1
  kind: Job
  plural: jobs
  podSets:
    - {forEach: spec.tasks, template: template, count: replicas}
  ttlSecondsAfterFinished: spec.ttlSecondsAfterFinished
  running: {path: status.state.phase, values: [Running]}
  succeeded: {path: status.state.phase, values: [Completed]}
  failed: {path: status.state.phase, values: [Failed, Aborted, Terminated]}
