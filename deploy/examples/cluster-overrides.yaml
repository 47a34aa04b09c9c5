# Edits the pods of every job that runs on one cluster: here, the first worker of `ferry up`. Its
# own folder stands in for the volume "data", so data-claim.yaml can run there without the claim.
#
#   ferry apply -f deploy/examples/cluster-overrides.yaml
apiVersion: ferry.dev/v1
kind: WorkerCluster
metadata:
  name: local-1
spec:
  overrides:
    - imageRegistry: registry.example.com/mirror
    - template:
        spec:
          tolerations: [{key: infiniband, operator: Exists}]
          volumes:
            - name: data
              hostPath: {path: /mnt}
          containers:
            - name: "*"
              env: [{name: SITE, value: on-premises}]
