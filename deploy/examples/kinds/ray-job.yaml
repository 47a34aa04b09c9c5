# A Ray cluster that lasts for one command.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: ray-job
spec:
  entrypoint: ray status
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    headGroupSpec:
      template:
        spec:
          containers:
            - name: head
              image: rayproject/ray:2.46.0
              resources:
                requests: {cpu: "1", memory: 2Gi}
    workerGroupSpecs:
      - groupName: small
        replicas: 2
        template:
          spec:
            containers:
              - name: worker
                image: rayproject/ray:2.46.0
                resources:
                  requests: {cpu: "1", memory: 2Gi}
