# Charged for three pods until it is deleted. An attached manager refuses this kind.
apiVersion: serving.knative.dev/v1
kind: Service
metadata:
  name: knative-service
spec:
  template:
    metadata:
      annotations: {autoscaling.knative.dev/max-scale: "3"}
    spec:
      containers:
        - name: web
          image: ghcr.io/knative/helloworld-go
          resources:
            requests: {cpu: 100m, memory: 256Mi}
