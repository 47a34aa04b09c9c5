# Two workers start once a first step is complete. This also runs on a process worker.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: job-set
spec:
  replicatedJobs:
    - name: prepare
      replicas: 1
      template:
        spec:
          template:
            spec:
              restartPolicy: Never
              containers:
                - name: main
                  image: busybox:1.36
                  command: [echo, prepare]
                  resources:
                    requests: {cpu: 100m, memory: 256Mi}
    - name: work
      replicas: 2
      dependsOn: [{name: prepare, status: Complete}]
      template:
        spec:
          template:
            spec:
              restartPolicy: Never
              containers:
                - name: main
                  image: busybox:1.36
                  command: [echo, work]
                  resources:
                    requests: {cpu: 100m, memory: 256Mi}
