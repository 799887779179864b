"""Child processes and a scratch folder that cannot outlive this process."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from cnpg_unstick.sandbox.errors import SandboxError

# The read returns when our end of the pipe closes, which the kernel sees to however we die.
_WATCHDOG = 'read _; rm -rf "$0"; kill -KILL 0'
# None of the caller's proxy settings, and less time spent on collecting garbage.
_ENVIRONMENT = {"ETCD_UNSUPPORTED_ARCH": "arm64", "GOGC": "300"}


class Processes:
    """Runs programs in the process group of a watchdog, out of reach of the terminal's Ctrl-C."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="cnpg-sandbox-"))
        self._running: dict[str, subprocess.Popen[bytes]] = {}
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG, self.folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )

    def log_path(self, name: str) -> Path:
        return self.folder / f"{name}.log"

    def start(self, program: Path, *arguments: str) -> None:
        if program.name in self._running:
            raise SandboxError(f"{program.name} is already running")
        with self.log_path(program.name).open("ab") as log:
            self._running[program.name] = subprocess.Popen(
                [program, *arguments],
                cwd=self.folder,
                env=_ENVIRONMENT,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=self._watchdog.pid,
            )

    def stop(self, name: str) -> None:
        if process := self._running.pop(name, None):
            process.kill()
            process.wait()

    def raise_if_any_exited(self) -> None:
        for name, process in self._running.items():
            if process.poll() is not None:
                last_words = self.log_path(name).read_text(errors="replace").splitlines()[-10:]
                raise SandboxError("\n".join([f"{name} exited with {process.returncode}:", *last_words]))

    def close(self) -> None:
        for name in list(self._running):
            self.stop(name)
        self._watchdog.communicate()
        shutil.rmtree(self.folder, ignore_errors=True)
