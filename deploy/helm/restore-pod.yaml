# The first replica's volume, and a pod in which to run `ferry restore` on it. See "Backup and
# restore" in docs/install-kubernetes.md.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data-ferry-0
  labels:
    app.kubernetes.io/name: ferry-manager
    app.kubernetes.io/instance: ferry
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 10Gi}
---
apiVersion: v1
kind: Pod
metadata:
  name: ferry-restore
spec:
  automountServiceAccountToken: false
  terminationGracePeriodSeconds: 1
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    fsGroup: 65532
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: restore
      image: IMAGE
      command: [sleep, infinity]
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: data, mountPath: /data}
  volumes:
    - name: data
      persistentVolumeClaim: {claimName: data-ferry-0}
