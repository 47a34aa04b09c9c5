# The label lets a ConfigMap and a Secret go with the job to whichever worker runs it.
#
#   ferry submit -f deploy/examples/copied-secret.yaml --follow
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  labels: {ferry.dev/copy: "true"}
data: {PROJECT: birds}
---
apiVersion: v1
kind: Secret
metadata:
  name: tracker
  labels: {ferry.dev/copy: "true"}
stringData: {token: not-a-real-token}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: tracked
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.36
          command: [sh, -c, 'echo "$PROJECT has a token of ${#TOKEN} characters"']
          envFrom:
            - configMapRef: {name: settings}
          env:
            - name: TOKEN
              valueFrom:
                secretKeyRef: {name: tracker, key: token}
          resources:
            requests: {cpu: 100m}
