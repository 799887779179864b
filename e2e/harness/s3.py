"""An S3 server: SeaweedFS, with its data in an emptyDir. It makes a bucket at its first use."""

import json

from e2e.harness.deployment import Deployment
from e2e.harness.kube import Kube, Object
from e2e.harness.settings import Settings

NAME, PORT = "e2e-s3", 8333
ENDPOINT = f"http://{NAME}.{Deployment.namespace}:{PORT}"
CREDENTIALS = {"accessKey": "e2e", "secretKey": "not-a-secret"}

_IDENTITY = {"name": "e2e", "credentials": [CREDENTIALS], "actions": ["Admin", "Read", "Write", "List"]}
_COMMAND = """weed server -dir=/data -ip=127.0.0.1 -ip.bind=0.0.0.0 -s3 -s3.config=/conf/s3.json
    -master.volumeSizeLimitMB=256 -volume.max=100 -master.telemetry=false"""


class S3(Deployment):
    def __init__(self, kube: Kube, settings: Settings) -> None:
        super().__init__(kube, NAME, app=NAME)
        self.image = settings.s3_image

    def install(self) -> None:
        labels = {"app.kubernetes.io/name": NAME}
        template = {"metadata": {"labels": labels}, "spec": self._pod()}
        objects = [
            {
                "apiVersion": "v1",
                "kind": "ConfigMap",
                "data": {"s3.json": json.dumps({"identities": [_IDENTITY]})},
            },
            {"apiVersion": "v1", "kind": "Service", "spec": {"selector": labels, "ports": [{"port": PORT}]}},
            {
                "apiVersion": "apps/v1",
                "kind": "Deployment",
                "spec": {"selector": {"matchLabels": labels}, "template": template},
            },
        ]
        self.kube.apply(
            *({**each, "metadata": {"name": NAME, "namespace": self.namespace}} for each in objects)
        )
        self.await_rollout()

    def address(self) -> str:
        return self._kubectl("get", "service", NAME, "-o=jsonpath={.spec.clusterIP}")

    def _pod(self) -> Object:
        container = {
            "name": "s3",
            "image": self.image,
            "command": _COMMAND.split(),
            "resources": {"requests": {"cpu": "100m"}},
            "readinessProbe": {"tcpSocket": {"port": PORT}, "timeoutSeconds": 10},
            "volumeMounts": [{"name": "data", "mountPath": "/data"}, {"name": "conf", "mountPath": "/conf"}],
        }
        return {
            "enableServiceLinks": False,  # it would take such variables for flags
            "containers": [container],
            "volumes": [{"name": "data", "emptyDir": {}}, {"name": "conf", "configMap": {"name": NAME}}],
        }
