# Built from deploy/Dockerfile. Empty means ferry:APP_VERSION.
image: ""
imagePullSecrets: []

attach:
  # Take jobs and queues from this cluster. Without it the manager serves only its own API, and has
  # no access to this cluster.
  enabled: true
  # Let it read every ConfigMap and Secret, to copy the ones that are labelled for it to workers.
  readConfigMapsAndSecrets: false

# How many pods. Empty means 2 when attached, and otherwise 1, which is all that there can be.
replicas:
# "preferred" keeps the pods on different nodes where it can; "required" leaves one Pending sooner
# than share a node.
antiAffinity: preferred

# The job kinds that an attached manager may handle, by API group.
jobKinds:
  apps: [deployments]
  batch: [jobs]
  jobset.x-k8s.io: [jobsets]
  kubeflow.org: [jaxjobs, mpijobs, paddlejobs, pytorchjobs, tfjobs, xgboostjobs]
  ray.io: [rayclusters, rayjobs]
  serving.knative.dev: [services]
  trainer.kubeflow.org: [trainjobs]

# More host names and addresses for its certificate: those by which agents and users reach it.
hosts: []

service:
  type: ClusterIP
  annotations: {}

ingress:
  enabled: false
  className: ""
  host: ""
  # The Secret with the host's certificate, if the ingress ends TLS.
  tlsSecret: ""
  # The controller must speak HTTPS to the manager and must not buffer responses.
  annotations: {}

# For the Prometheus Operator; see docs/metrics.md.
serviceMonitor:
  enabled: false
  # A Secret with a viewer's token under "token", and the manager's CA under "ca.crt".
  secret: ""
  # Whatever your Prometheus selects its monitors by.
  labels: {}

# For each pod. SQLite needs a block volume, not a network file system. Claims outlive the release.
storage:
  size: 10Gi
  className: ""

extraArgs: []
env: []
resources:
  requests: {cpu: 500m, memory: 512Mi}
nodeSelector: {}
tolerations: []
priorityClassName: ""
