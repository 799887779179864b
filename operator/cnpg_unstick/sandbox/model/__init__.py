"""A model of CloudNativePG, the kubelet and PostgreSQL: no I/O, no clock, no chance."""

from cnpg_unstick.sandbox.model.cluster import Cluster
from cnpg_unstick.sandbox.model.durations import MEASURED, QUICK, Durations
from cnpg_unstick.sandbox.model.instance import EndpointFault
from cnpg_unstick.sandbox.model.shape import Shape
from cnpg_unstick.sandbox.model.view import ClusterView
from cnpg_unstick.sandbox.model.world import World

__all__ = ["MEASURED", "QUICK", "Cluster", "ClusterView", "Durations", "EndpointFault", "Shape", "World"]
