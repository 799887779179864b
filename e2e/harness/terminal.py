"""The command line, run as a user runs it."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import yaml

from e2e.harness.database import Database
from e2e.harness.kube import Object

PROGRAM = Path(sys.executable).with_name("cnpg-unstick")
HANGS_AFTER = 600  # seconds
SHOWN = 4000  # of a pasted command's output, which may be a whole log

# Its first two arguments are shell lines. With a second one, the step is sent in between.
DIES_AT_THE_STEP = """
import os, runpy, signal, subprocess, sys
from cnpg_unstick.kube.effects import Effects

before, after = sys.argv.pop(1), sys.argv.pop(1)

async def take(*arguments, dry_run, take=Effects.take):
    if dry_run:
        return await take(*arguments, dry_run=True)
    subprocess.run(before, shell=True, check=True)
    try:
        if after:
            await take(*arguments, dry_run=False)
    finally:
        subprocess.run(after, shell=True, check=True)
        os.kill(os.getpid(), signal.SIGKILL)

Effects.take = take
runpy.run_module("cnpg_unstick", run_name="__main__")
"""


@dataclass(frozen=True)
class Terminal:
    database: Database
    kubeconfig: Path
    show: Callable[[str], None] = print

    def run(self, command: str, *options: str) -> subprocess.CompletedProcess[str]:
        where = ["--kubeconfig", self.kubeconfig, "-n", self.database.namespace]
        done = subprocess.run(
            [PROGRAM, command, self.database.name, *where, *options],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=600,
        )
        self.show(f"$ cnpg-unstick {command} {' '.join(options)}\n{done.stdout}{done.stderr}")
        return done

    def die_after_the_claim(self, *arguments: str) -> None:
        """Runs the program, which gets SIGKILL where it would send a step. From outside that moment cannot be hit."""
        self.die_at_the_step(*arguments, before="", after="")

    def die_at_the_step(self, *arguments: str, before: str, after: str) -> None:
        where = ["--kubeconfig", self.kubeconfig, "-n", self.database.namespace]
        done = subprocess.run(
            [sys.executable, "-c", DIES_AT_THE_STEP, before, after, *arguments, *where],
            env=os.environ | {"KUBECONFIG": str(self.kubeconfig)},
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == -signal.SIGKILL, done.stdout + done.stderr

    def explain(self, *options: str) -> Object:
        done = self.run("explain", "-o", "json", *options)
        (verdict,) = json.loads(done.stdout)["clusters"]
        assert done.returncode == {"Stalled": 1, "Unknown": 3}.get(verdict["state"], 0)
        return verdict

    def paste(self, command: str) -> subprocess.CompletedProcess[str]:
        """Give a shell this line as it is, and say yes if asked."""
        path = os.pathsep.join([str(PROGRAM.parent), os.environ["PATH"]])
        done = subprocess.run(
            [
                "timeout",
                str(HANGS_AFTER),
                "sh",
                "-c",
                command,
            ],  # it ends the whole line, and not only the shell
            env=os.environ | {"KUBECONFIG": str(self.kubeconfig), "PATH": path},
            input="y\n",
            capture_output=True,
            text=True,
        )
        self.show(f"$ {command}\n{done.stdout[-SHOWN:]}{done.stderr}")
        return done

    def as_reader(self, folder: Path, *, may_also: str) -> Self:
        """The terminal of someone who may read objects, and reach into pods through one subresource only."""
        kube, namespace = self.database.kube, self.database.namespace
        reader = "unstick-e2e-reader"
        readable = (
            "namespaces,nodes,pods,persistentvolumeclaims,events,deployments,jobs,leases,"
            "poddisruptionbudgets,clusters.postgresql.cnpg.io,backups.postgresql.cnpg.io"
        )
        subject = f"--serviceaccount={namespace}:{reader}"
        for definition in (
            ["serviceaccount", reader],
            ["clusterrole", reader, "--verb=get,list", f"--resource={readable}"],
            ["clusterrolebinding", reader, f"--clusterrole={reader}", subject],
            ["role", reader, "--verb=get,create", f"--resource={may_also}"],
            ["rolebinding", reader, f"--role={reader}", subject],
        ):
            rendered = kube.kubectl("create", *definition, "-n", namespace, "--dry-run=client", "-o", "json")
            kube.apply(json.loads(rendered))

        return self.as_account(folder, reader)

    def as_account(self, folder: Path, name: str, *, by_plugin: bool = False) -> Self:
        """With a token of that ServiceAccount."""
        config = yaml.safe_load(self.kubeconfig.read_text())
        login: Object = {"token": self.database.kubectl("create", "token", name).strip()}
        if by_plugin:
            version = {"apiVersion": "client.authentication.k8s.io/v1"}
            answer = json.dumps({**version, "kind": "ExecCredential", "status": login})
            login = {"exec": {**version, "command": "echo", "args": [answer], "interactiveMode": "Never"}}
        config["users"][0]["user"] = login
        kubeconfig = folder / f"{name}-{'plugin' if by_plugin else 'token'}.kubeconfig"
        kubeconfig.write_text(yaml.safe_dump(config))
        return type(self)(self.database, kubeconfig)
