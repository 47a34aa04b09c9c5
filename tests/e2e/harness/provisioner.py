"""Stands in for a storage driver: each claim gets a volume, which the real binder then binds."""

from .objects import build, present
from .stand_in import StandIn, is_deleted, reference


class Provisioner(StandIn):
    def step(self):
        volumes = self.api.list("PersistentVolume")
        for volume in volumes:
            if volume["status"].get("phase") == "Released" and not is_deleted(volume):
                self.api.delete(volume)
        names = {volume["metadata"]["name"] for volume in volumes}
        for claim in self.api.list("PersistentVolumeClaim", None):
            name, wanted = f"pvc-{claim['metadata']['uid']}", claim["spec"]
            if name not in names and "volumeName" not in wanted and not is_deleted(claim):
                spec = present(
                    accessModes=wanted["accessModes"],
                    capacity=wanted["resources"]["requests"],
                    claimRef=reference(claim) | {"namespace": claim["metadata"]["namespace"]},
                    csi={"driver": "storage.example.test", "volumeHandle": name},
                    storageClassName=wanted.get("storageClassName"),
                    volumeMode=wanted["volumeMode"],
                )
                self.api.create(build("PersistentVolume", name, spec=spec))
