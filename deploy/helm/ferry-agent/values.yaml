# Built from deploy/Dockerfile. Empty means ferry:APP_VERSION.
image: ""
imagePullSecrets: []

# What `ferry cluster add NAME -o kubeconfig` prints: --set-file credential=FILE
credential: ""
# Or the name of a Secret that has it under the key "kubeconfig".
existingSecret: ""

# Where it may run jobs; ["*"] for anywhere. They must exist.
namespaces: [default]

# The job kinds that it may run, by API group.
jobKinds:
  apps: [deployments]
  batch: [jobs]
  jobset.x-k8s.io: [jobsets]
  kubeflow.org: [jaxjobs, mpijobs, paddlejobs, pytorchjobs, tfjobs, xgboostjobs]
  ray.io: [rayclusters, rayjobs]
  serving.knative.dev: [services]
  trainer.kubeflow.org: [trainjobs]

extraArgs: []
# For example HTTPS_PROXY, with the API server's address in NO_PROXY.
env: []
resources:
  requests: {cpu: 100m, memory: 128Mi}
nodeSelector: {}
tolerations: []
priorityClassName: ""
