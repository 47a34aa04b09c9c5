# A runtime, and a TrainJob that patches it. Only the manager needs the runtime. From this folder:
#
#   ferry submit -f train-job.yaml --file train.py --follow
apiVersion: trainer.kubeflow.org/v1alpha1
kind: ClusterTrainingRuntime
metadata:
  name: torch-example
spec:
  mlPolicy:
    numNodes: 1
    torch: {}
  template:
    spec:
      replicatedJobs:
        - name: node
          template:
            metadata:
              labels: {trainer.kubeflow.org/trainjob-ancestor-step: trainer}
            spec:
              template:
                spec:
                  containers:
                    - name: node
                      image: pytorch/pytorch
---
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  name: train-job
spec:
  runtimeRef: {name: torch-example}
  trainer:
    numNodes: 2
    numProcPerNode: 1
    command: [torchrun, train.py]
    resourcesPerNode:
      requests: {cpu: 500m, memory: 512Mi}
  # podSpecOverrides and podTemplateOverrides work too, whichever Trainer the worker has.
  runtimePatches:
    - manager: example.com/me
      trainingRuntimeSpec:
        template:
          spec:
            replicatedJobs:
              - name: node
                template:
                  spec:
                    template:
                      spec:
                        tolerations: [{key: spot, operator: Exists}]
