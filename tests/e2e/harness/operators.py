"""Which operator serves each kind of job."""

from . import crds, real_operators
from .api import TRAINING_KINDS
from .job_set import JobSetController
from .kuberay import RayClusterController, RayJobController
from .mpi_operator import MpiOperator
from .trainer import Trainer
from .training_operator import TrainingOperator

STAND_INS = {
    **dict.fromkeys(TRAINING_KINDS, TrainingOperator),
    "JobSet": JobSetController,
    "MPIJob": MpiOperator,
    "RayCluster": RayClusterController,
    "RayJob": RayJobController,
    "TrainJob": Trainer,
}
PARTS = {"RayJob": ["RayCluster"], "TrainJob": ["JobSet"]}


def with_parts(kinds):
    return list(dict.fromkeys(each for kind in kinds for each in (*PARTS.get(kind, ()), kind)))


def create(plane, kind, options):
    folder, real = real_operators.available()
    if kind in real and not options:
        return real_operators.PROGRAMS[kind](plane, kind, folder)
    return STAND_INS[kind](plane, kind, **options)


def install(plane, operators):
    """A definition that the test has installed itself is left as it is."""
    wanted = {crd["metadata"]["name"]: crd for each in operators for crd in each.definitions()}
    if missing := [crd for crd in wanted.values() if not plane.api.find(crd)]:
        crds.install(plane.api, *missing)
        plane.restart_collector()
