"""Renders a kustomization with the user's own kubectl, so that the result is what they would apply."""

import shutil
import subprocess
from pathlib import Path, PurePosixPath

from cnpg_unstick.model.errors import InputError
from cnpg_unstick.model.text import excerpt
from cnpg_unstick.saved.files import File, file_of

_PROGRAMS = {"kubectl": "kustomize", "kustomize": "build"}
_TIMEOUT = 300  # seconds; a remote base is cloned


def rendered(folder: str) -> File:
    program = next(filter(shutil.which, _PROGRAMS), None)
    if program is None:
        raise InputError(
            "-k needs kubectl or kustomize on the PATH. Install one, or pass rendered files with -f."
        )
    command = [
        program,
        _PROGRAMS[program],
        str(Path(folder).absolute()) if folder.startswith("-") else folder,
    ]
    name = f"{program} {_PROGRAMS[program]} {folder}"
    try:
        result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_TIMEOUT)
    except subprocess.TimeoutExpired:
        raise InputError(f"{name} did not finish within {_TIMEOUT} seconds.") from None
    except OSError as error:
        raise InputError(f"{name} could not be run: {error.strerror}.") from error
    if result.returncode:
        lines = result.stderr.decode(errors="replace").splitlines()
        cause = " ".join(line for line in lines if not line.startswith("#"))  # those warn of old fields
        raise InputError(f"{name} failed: {excerpt(cause, 1000) or f'exit status {result.returncode}'}")
    return file_of(PurePosixPath(f"the output of {name}"), result.stdout)
