# Each pod prints the address at which the workers meet.
apiVersion: kubeflow.org/v1
kind: PaddleJob
metadata:
  name: paddle-job
spec:
  paddleReplicaSpecs:
    Worker:
      replicas: 2
      restartPolicy: Never
      template:
        spec:
          containers:
            - name: paddle
              image: busybox:1.36
              command: [printenv, PADDLE_MASTER]
              resources:
                requests: {cpu: 100m, memory: 256Mi}
