# The launcher asks each worker for its name. The image needs mpirun and sshd.
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: mpi-job
spec:
  slotsPerWorker: 1
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      template:
        spec:
          containers:
            - name: launcher
              image: mpioperator/openmpi
              command: [mpirun, --allow-run-as-root, -n, "2", hostname]
              resources:
                requests: {cpu: 100m, memory: 256Mi}
    Worker:
      replicas: 2
      template:
        spec:
          containers:
            - name: worker
              image: mpioperator/openmpi
              resources:
                requests: {cpu: 100m, memory: 256Mi}
