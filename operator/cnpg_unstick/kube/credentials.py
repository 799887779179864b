"""Finds the API server and a way to log in, as kubectl does."""

import os
import ssl
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import proxy_bypass

import yaml
from kubernetes.client.configuration import Configuration
from kubernetes.config import incluster_config, kube_config
from kubernetes.config.config_exception import ConfigException

from cnpg_unstick.model.text import excerpt

_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_TOKEN = "BearerToken"


class LoginError(Exception):
    pass


class Credentials:
    def __init__(self, kubeconfig: str | None = None, context: str | None = None) -> None:
        default = Path("~/.kube/config").expanduser()
        self._kubeconfig = (
            kubeconfig or os.environ.get("KUBECONFIG") or (str(default) if default.exists() else None)
        )
        self._context = context
        self.namespace = "default"
        self.reload()

    def reload(self) -> None:
        configuration = Configuration()
        try:
            if self._kubeconfig:
                self._from_kubeconfig(configuration)
            elif self._context or "KUBERNETES_SERVICE_HOST" not in os.environ:
                raise LoginError("There is no kubeconfig. Pass --kubeconfig, or read saved files with -f.")
            else:
                incluster_config.load_incluster_config(configuration)  # type: ignore[no-untyped-call]
                self.namespace = _OWN_NAMESPACE.read_text().strip()
        except yaml.YAMLError as error:  # its text quotes the file, tokens included
            raise LoginError(f"The kubeconfig {self._kubeconfig} is not valid YAML.") from error
        except (ConfigException, OSError, TypeError, AttributeError, ValueError) as error:
            source = f"the kubeconfig {self._kubeconfig}" if self._kubeconfig else "the pod's service account"
            raise LoginError(f"Cannot log in with {source}: {excerpt(str(error))}") from error
        self._configuration = configuration

    def _from_kubeconfig(self, configuration: Configuration) -> None:
        merged = kube_config.KubeConfigMerger(self._kubeconfig)  # type: ignore[no-untyped-call]
        if merged.config is None:
            raise FileNotFoundError("no such file")
        loader = kube_config.KubeConfigLoader(  # type: ignore[no-untyped-call]
            merged.config, self._context, config_base_path=None, config_persister=merged.save_changes
        )
        loader.load_and_set(configuration)  # type: ignore[no-untyped-call]
        self.namespace = loader.current_context["context"].get("namespace") or "default"

    @property
    def server(self) -> str:
        return str(self._configuration.host).rstrip("/")

    @property
    def server_name(self) -> str | None:
        return self._configuration.tls_server_name

    @property
    def proxy(self) -> str | None:
        return None if proxy_bypass(urlsplit(self.server).hostname or "") else self._configuration.proxy

    def authorization(self) -> str | None:
        return self._configuration.api_key.get(_TOKEN)

    def renew(self) -> None:
        """Replaces a token that was rotated or will soon expire. It blocks, and may run a credential plugin."""
        with suppress(ConfigException, OSError):  # the old one may still do, and a 401 says so if not
            self._configuration.get_api_key_with_prefix(_TOKEN)

    def ssl_context(self) -> ssl.SSLContext:
        configuration = self._configuration
        try:
            context = ssl.create_default_context(cafile=configuration.ssl_ca_cert)
            if configuration.cert_file:
                context.load_cert_chain(configuration.cert_file, configuration.key_file)
        except OSError as error:
            raise LoginError(f"Cannot use the kubeconfig's certificates: {error}") from error
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # many clusters' CAs would not pass it
        if not configuration.verify_ssl:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        return context
