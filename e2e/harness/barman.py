"""The Barman Cloud plugin, installed from its release manifest."""

from base64 import b64encode
from pathlib import Path
from tempfile import TemporaryDirectory

from e2e.harness.deployment import Deployment
from e2e.harness.kube import Kube, Object, read_manifest, run
from e2e.harness.settings import Settings
from e2e.harness.shapes import CLUSTER_NAME, OBJECT_STORE


class Plugin(Deployment):
    def __init__(self, kube: Kube, settings: Settings) -> None:
        super().__init__(kube, "barman-cloud", app="barman-cloud", label="app")
        self.settings = settings

    def install(self) -> None:
        objects = read_manifest(self.settings.plugin_manifest)
        for each in objects:
            match each["kind"]:
                case "Deployment":
                    (container,) = each["spec"]["template"]["spec"]["containers"]
                    container.update(image=self.settings.plugin_image, imagePullPolicy="IfNotPresent")
                    # With none, it starves on a busy machine, loses its Lease and stops every Cluster's loop.
                    container["resources"] = {"requests": {"cpu": "50m"}}
                case "Secret":
                    image = self.settings.plugin_sidecar_image
                    each["data"]["SIDECAR_IMAGE"] = b64encode(image.encode()).decode()
                case "Certificate":
                    self._issue(each["spec"])
        self.kube.apply(*(each for each in objects if not each["apiVersion"].startswith("cert-manager.io/")))
        self.await_rollout()

    def _issue(self, certificate: Object) -> None:
        """What cert-manager would do. A Secret that exists is kept, as a running plugin has loaded it."""
        secret, name = certificate["secretName"], certificate["commonName"]
        if self._kubectl("get", "secret", secret, "--ignore-not-found"):
            return
        with TemporaryDirectory() as folder:
            key, crt = Path(folder, "tls.key"), Path(folder, "tls.crt")
            subject = ["-subj", f"/CN={name}", "-addext", f"subjectAltName=DNS:{name}"]
            run(
                "openssl",
                "req",
                "-x509",
                "-newkey",
                "rsa:2048",
                "-nodes",
                *subject,
                "-keyout",
                key,
                "-out",
                crt,
            )
            self._kubectl("create", "secret", "tls", secret, f"--key={key}", f"--cert={crt}")


def object_store(namespace: str) -> Object:
    credential = {"name": f"{CLUSTER_NAME}-app", "key": "username"}
    nowhere = {
        "destinationPath": "s3://wal/",
        "endpointURL": "http://127.0.0.1:1",
        "s3Credentials": {"accessKeyId": credential, "secretAccessKey": credential},
    }
    return {
        "apiVersion": "barmancloud.cnpg.io/v1",
        "kind": "ObjectStore",
        "metadata": {"name": OBJECT_STORE, "namespace": namespace},
        "spec": {"configuration": nowhere},
    }
