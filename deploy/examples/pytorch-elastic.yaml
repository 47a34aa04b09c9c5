# An elastic job fits a line on CPUs, with one to three workers. It starts with one, grows into spare
# room, and gives workers back when a more important job needs them. Every step uses all of the data,
# so the result is the same at any size.
#
#   ferry submit -f deploy/examples/pytorch-elastic.yaml --follow
#
# A process worker does not use the image: `torchrun` and `python3` on its agent's PATH must have
# PyTorch. On Kubernetes, put CHECKPOINT on a volume that all the pods share.
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: elastic
  annotations:
    ferry.dev/resize-interval: 10s
spec:
  nprocPerNode: "1"
  elasticPolicy:
    minReplicas: 1
    maxReplicas: 3
    # To torchrun, a worker that leaves is a failure of the others.
    maxRestarts: 100
    # These shorten the waits for more workers, and for one that has left.
    rdzvConf:
      - {key: last_call_timeout, value: "2"}
      - {key: keep_alive_interval, value: "2"}
  pytorchReplicaSpecs:
    Worker:
      replicas: 1
      restartPolicy: OnFailure
      template:
        spec:
          containers:
            - name: pytorch
              image: pytorch/pytorch:2.5.1-cuda12.4-cudnn9-runtime
              resources:
                requests: {cpu: 250m, memory: 512Mi}
              env:
                - {name: OMP_NUM_THREADS, value: "1"}
                # Each group of workers then gets a fresh store, with nothing left from the last.
                - {name: TORCH_DISABLE_SHARE_RDZV_TCP_STORE, value: "1"}
                - name: PET_LOCAL_ADDR
                  valueFrom: {fieldRef: {fieldPath: status.podIP}}
                - name: JOB_UID
                  valueFrom: {fieldRef: {fieldPath: "metadata.labels['ferry.dev/origin-uid']"}}
                - {name: CHECKPOINT, value: /tmp/elastic-$(JOB_UID).json}
                - {name: STEPS, value: "120"}
              command:
                - torchrun
                - --no-python
                - python3
                - -c
                - |
                  import json, os, time
                  from pathlib import Path

                  import torch
                  import torch.distributed as dist

                  # torchrun starts this program afresh at each change of size.
                  dist.init_process_group("gloo")
                  rank, size = dist.get_rank(), dist.get_world_size()
                  checkpoint = Path(os.environ["CHECKPOINT"])
                  state = {"weights": [0.0, 0.0], "sizes": []}
                  if checkpoint.exists():
                      state = json.loads(checkpoint.read_text())
                  print(f"rank {rank} of {size}: going on from step {len(state['sizes'])}")

                  points = [[index % 5 - 2.0, index % 3 - 1.0] for index in range(60)]
                  inputs = torch.tensor(points)[rank::size]
                  targets = inputs @ torch.tensor([2.0, -3.0])
                  weights = torch.tensor(state["weights"], requires_grad=True)

                  for step in range(len(state["sizes"]), int(os.environ["STEPS"])):
                      time.sleep(0.5)  # so that there is time to watch
                      loss = ((inputs @ weights - targets) ** 2).sum() / len(points)
                      (gradient,) = torch.autograd.grad(loss, weights)
                      dist.all_reduce(gradient)
                      weights.data -= 0.05 * gradient
                      state = {"weights": weights.tolist(), "sizes": [*state["sizes"], size]}
                      if rank == 0:
                          checkpoint.with_suffix(".new").write_text(json.dumps(state))
                          checkpoint.with_suffix(".new").replace(checkpoint)

                  print(f"rank {rank} of {size}: weights", *(f"{w:.5f}" for w in state["weights"]))
                  dist.barrier()
                  dist.destroy_process_group()
