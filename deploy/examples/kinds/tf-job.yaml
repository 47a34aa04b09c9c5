# Each pod prints the cluster description that TensorFlow reads.
apiVersion: kubeflow.org/v1
kind: TFJob
metadata:
  name: tf-job
spec:
  tfReplicaSpecs:
    Chief:
      replicas: 1
      restartPolicy: Never
      template:
        spec:
          containers:
            - name: tensorflow
              image: busybox:1.36
              command: [printenv, TF_CONFIG]
              resources:
                requests: {cpu: 100m, memory: 256Mi}
    Worker:
      replicas: 2
      restartPolicy: Never
      template:
        spec:
          containers:
            - name: tensorflow
              image: busybox:1.36
              command: [printenv, TF_CONFIG]
              resources:
                requests: {cpu: 100m, memory: 256Mi}
