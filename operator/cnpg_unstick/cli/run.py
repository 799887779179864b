"""`run`: the controller, with every last word in JSON."""

import asyncio
from typing import Any

from cnpg_unstick.cli.exits import Exit
from cnpg_unstick.controller.logs import configure_logging, log
from cnpg_unstick.controller.run import run as run_controller
from cnpg_unstick.controller.settings import Settings
from cnpg_unstick.kube.kubeconfig import LoginError


def run(log_level: str, **settings: Any) -> Exit:
    configure_logging(log_level)
    try:
        asyncio.run(run_controller(Settings(**settings)))
    except (LoginError, OSError) as error:
        log.error("cannot start", cause=str(error))
        return Exit.BAD_INPUT
    except Exception:
        log.exception("crashed")
        return Exit.CANNOT_TELL
    return Exit.FINE
