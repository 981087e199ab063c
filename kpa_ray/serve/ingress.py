"""The deployment that speaks HTTP. It never loads a model, or torch."""

import asyncio
import time
from typing import Any

from fastapi import FastAPI

from kpa_ray.runtime.compat import proxy_address
from kpa_ray.serve.access import check_exposure
from kpa_ray.serve.admission import Admission
from kpa_ray.serve.chunks import Chunker
from kpa_ray.serve.dispatch import Dispatcher
from kpa_ray.serve.metrics import Metrics
from kpa_ray.serve.plan import ServicePlan
from kpa_ray.serve.routes import new_app


class Ingress:
    def __init__(self, scorers: Any, plan: ServicePlan) -> None:
        self._plan, settings, key = plan, plan.settings, plan.key
        # Checked here because a config, or another application, may have chosen the host.
        if listening := proxy_address():
            check_exposure(listening[0], key, settings.allow_no_key)
        limits = settings.limits
        chunker = Chunker(plan.replicas.batch_tokens, plan.portable.reads_every_pair)
        self._admission = admission = Admission(limits, chunker.batch_tokens)
        metrics = Metrics(admission)
        dispatcher = Dispatcher(
            scorers, chunker, admission, metrics, plan.window, limits.timeout_seconds
        )
        self._app = new_app(dispatcher, admission, metrics, limits, key)

    def __serve_build_asgi_app__(self) -> FastAPI:
        return self._app

    async def plan(self) -> ServicePlan:
        """So that whoever deploys next can go back to it."""
        return self._plan

    async def drain(self, seconds: float) -> int:
        """Refuse new requests, wait for those in the queue, and say how many are left."""
        self._admission.is_closed = True
        deadline = time.monotonic() + seconds
        was_busy = self._admission.requests > 0
        while self._admission.requests and time.monotonic() < deadline:
            await asyncio.sleep(0.05)
        if was_busy:
            await asyncio.sleep(1)  # for the last answers to pass through the proxy
        return self._admission.requests
