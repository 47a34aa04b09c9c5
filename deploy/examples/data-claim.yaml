# Goes only to a cluster that has the claim "images", or whose overrides supply the volume (see
# cluster-overrides.yaml). Until there is one it waits, and `ferry why reader` says so. A simulated
# cluster is taken to have every claim.
#
#   ferry submit -f deploy/examples/data-claim.yaml
apiVersion: batch/v1
kind: Job
metadata:
  name: reader
spec:
  template:
    spec:
      restartPolicy: Never
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: images}
      containers:
        - name: main
          image: busybox:1.36
          command: [sh, -c, "ls /mnt && echo read at $SITE"]
          volumeMounts: [{name: data, mountPath: /mnt}]
          resources:
            requests: {cpu: 100m}
