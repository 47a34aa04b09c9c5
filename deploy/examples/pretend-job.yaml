# A job that takes an hour on a simulated cluster. docs/tutorial.md sizes it with flags:
#
#   ferry submit -f deploy/examples/pretend-job.yaml --name big --nodes 2 --gpus 8
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: pretend
  annotations:
    ferry.dev/cluster-selector: ferry.dev/name=onprem
    ferry.dev/simulated-seconds: "3600"
spec:
  pytorchReplicaSpecs:
    Master:
      template:
        spec:
          containers:
            - {name: pytorch, image: pytorch/pytorch, command: [sleep, "3600"]}
