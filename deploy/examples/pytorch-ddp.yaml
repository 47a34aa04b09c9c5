# A master and two workers fit a line with DistributedDataParallel, on CPUs. Each rank has its own
# data, so they end with the same weights only because their gradients are averaged.
#
#   ferry submit -f deploy/examples/pytorch-ddp.yaml --follow
#
# A process worker does not use the image: `python3` on its agent's PATH must have PyTorch.
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: ddp
spec:
  runPolicy:
    activeDeadlineSeconds: 900
  pytorchReplicaSpecs:
    Master: &rank
      replicas: 1
      restartPolicy: Never
      template:
        spec:
          containers:
            - name: pytorch
              image: pytorch/pytorch:2.5.1-cuda12.4-cudnn9-runtime
              resources:
                requests: {cpu: 250m, memory: 512Mi}
              env:
                - {name: OMP_NUM_THREADS, value: "1"}
              command:
                - python3
                - -c
                - |
                  import torch
                  import torch.distributed as dist
                  from torch.nn.parallel import DistributedDataParallel

                  dist.init_process_group("gloo")
                  rank, size = dist.get_rank(), dist.get_world_size()

                  torch.manual_seed(rank)
                  inputs = torch.randn(256, 2)
                  targets = inputs @ torch.tensor([[2.0], [-3.0]]) + 0.1 * torch.randn(256, 1)
                  model = DistributedDataParallel(torch.nn.Linear(2, 1, bias=False))
                  optimizer = torch.optim.SGD(model.parameters(), lr=0.1)

                  for step in range(50):
                      optimizer.zero_grad()
                      loss = torch.nn.functional.mse_loss(model(inputs), targets)
                      loss.backward()
                      optimizer.step()
                      if step % 10 == 0:
                          print(f"rank {rank} of {size}: step {step}, loss {loss.item():.4f}")

                  first, second = model.module.weight[0].tolist()
                  print(f"rank {rank} of {size}: weights {first:.5f} {second:.5f}")
                  dist.barrier()
                  dist.destroy_process_group()
    Worker:
      <<: *rank
      replicas: 2
