# A manifest with no image and no resources, for flags or job-defaults.yaml to complete. With those
# defaults, this prints a flag's value, the manifest's and a default: "epochs=9 rate=0.5 seed=7".
#
#   ferry apply -f deploy/examples/job-defaults.yaml
#   ferry submit -f deploy/examples/partial-job.yaml --env EPOCHS=9 --follow
apiVersion: batch/v1
kind: Job
metadata:
  name: partial
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          command: [sh, -c, echo epochs=$EPOCHS rate=$RATE seed=$SEED]
          env:
            - {name: EPOCHS, value: "3"}
            - {name: RATE, value: "0.5"}
