"""A real kube-apiserver, etcd and controller-manager that live as long as a `with` block."""

from cnpg_unstick.sandbox.control_plane.api import Api, ApiError
from cnpg_unstick.sandbox.control_plane.plane import ADMIN, SIMULATOR, ControlPlane

__all__ = ["ADMIN", "SIMULATOR", "Api", "ApiError", "ControlPlane"]
