# Built from deploy/Dockerfile. Empty means ferry:APP_VERSION.
image: ""
imagePullSecrets: []

attach:
  # Take jobs and queues from this cluster. Without it the manager serves only its own API, and has
  # no access to this cluster.
  enabled: true
  # Let it read every ConfigMap and Secret, to copy the ones that are labelled for it to workers.
  readConfigMapsAndSecrets: false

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

# SQLite needs a block volume; a network file system will not do. The claim outlives the release.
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
