# Each pod prints its rank. This also runs on a process worker.
apiVersion: kubeflow.org/v1
kind: XGBoostJob
metadata:
  name: xgboost-job
spec:
  xgbReplicaSpecs:
    Master:
      replicas: 1
      restartPolicy: Never
      template:
        spec:
          containers:
            - name: xgboost
              image: busybox:1.36
              command: [printenv, RANK]
              resources:
                requests: {cpu: 100m, memory: 256Mi}
    Worker:
      replicas: 2
      restartPolicy: Never
      template:
        spec:
          containers:
            - name: xgboost
              image: busybox:1.36
              command: [printenv, RANK]
              resources:
                requests: {cpu: 100m, memory: 256Mi}
