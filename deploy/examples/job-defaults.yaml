# Fills in what the jobs of a namespace leave out, however they are submitted.
#
#   ferry apply -f deploy/examples/job-defaults.yaml
apiVersion: ferry.dev/v1
kind: JobDefaults
metadata:
  name: team
spec:
  labels: {team: vision}
  overrides:
    - template:
        spec:
          containers:
            - name: "*"
              image: busybox:1.36
              env:
                - {name: EPOCHS, value: "1"}
                - {name: RATE, value: "0.1"}
                - {name: SEED, value: "7"}
              resources:
                requests: {cpu: 100m, memory: 64Mi}
