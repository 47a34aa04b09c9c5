# Each pod prints its process ID. This also runs on a process worker.
apiVersion: kubeflow.org/v1
kind: JAXJob
metadata:
  name: jax-job
spec:
  jaxReplicaSpecs:
    Worker:
      replicas: 2
      restartPolicy: Never
      template:
        spec:
          containers:
            - name: jax
              image: busybox:1.36
              command: [printenv, PROCESS_ID]
              resources:
                requests: {cpu: 100m, memory: 256Mi}
