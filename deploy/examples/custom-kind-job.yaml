# A job of the kind that custom-kind.yaml defines.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: custom
spec:
  tasks:
    - name: worker
      replicas: 2
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox:1.36
              command: [echo, hello]
              resources:
                requests: {cpu: 100m}
