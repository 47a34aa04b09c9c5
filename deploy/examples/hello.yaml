# Two ranks add up the numbers from 1 to 100, half each, over TCP. They find each other through the
# variables that torch.distributed reads, but need only Python's standard library.
#
#   ferry submit -f deploy/examples/hello.yaml --follow
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: hello
spec:
  runPolicy:
    activeDeadlineSeconds: 300
  pytorchReplicaSpecs:
    Master: &rank
      replicas: 1
      restartPolicy: Never
      template:
        spec:
          containers:
            - name: pytorch
              image: python:3.12-slim
              resources:
                requests: {cpu: 100m, memory: 64Mi}
              command:
                - python3
                - -c
                - |
                  import os, socket, time

                  rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
                  master = os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])
                  share = sum(range(1 + rank, 101, size))
                  print(f"rank {rank} of {size}: my share is {share}")

                  if rank == 0:
                      server = socket.create_server(master)
                      peers = [server.accept()[0] for _ in range(size - 1)]
                      total = share + sum(int(peer.makefile().readline()) for peer in peers)
                      for peer in peers:
                          peer.sendall(b"%d\n" % total)
                          peer.recv(1)  # The job ends with rank 0, so let the others end first.
                  else:
                      while True:
                          try:
                              link = socket.create_connection(master)
                              break
                          except OSError:
                              time.sleep(0.1)
                      link.sendall(b"%d\n" % share)
                      total = int(link.makefile().readline())

                  print(f"rank {rank} of {size}: the total is {total}")
    Worker: *rank
