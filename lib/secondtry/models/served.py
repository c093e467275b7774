"""`NAME@http://host:port/v1`: a model on any OpenAI-style server."""

import asyncio
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

from secondtry.errors import SecondtryError, whole_number
from secondtry.models import options
from secondtry.models.base import Model, Reply, Request
from secondtry.models.continuation import probe_continuation
from secondtry.models.endpoint import api_url, find_endpoint
from secondtry.models.served_names import short_name

if TYPE_CHECKING:
    from secondtry.models.client import ChatClient
    from secondtry.models.server_report import ServerReport

_GLANCE_SECONDS = 2.0  # redrawing a finished run must not wait for a server
_GREETING_SECONDS = 8.0


class ServedModel(Model):
    def __init__(
        self,
        spec: str,
        *,
        label: str | None = None,
        key_env: str | None = None,
        concurrency: int = 64,
        timeout: float | None = None,
        retries: int = 5,
        extra: dict[str, Any] | None = None,
    ) -> None:
        name, address = re.split("@(?=https?://)", spec, maxsplit=1, flags=re.IGNORECASE)
        if not name.strip():
            raise SecondtryError("The model has an address but no name: write NAME@http://host:port/v1.")
        if key_env is not None and not re.fullmatch(r"[A-Za-z_]\w*", str(key_env)):
            raise SecondtryError(
                "key_env is not the name of an environment variable: give its name, not the key."
            )
        self._served_name, self._url = name.strip(), api_url(address)
        self._label, self._key_env = options.label(label), key_env
        self._timeout = None if timeout is None else options.seconds("timeout", timeout)
        self._retries = whole_number("retries", retries, least=0)
        self._extra = options.extra_body(extra)
        self._report: ServerReport | None = None  # what the run was told, and the server must keep to
        self._client: ChatClient | None = None
        self.capacity = whole_number("concurrency", concurrency)
        self.spec = spec
        self.name = options.labelled(short_name(self._served_name), label)

    def identity(self) -> dict[str, Any]:
        if self._client is None or self._report is None:
            self._report = self._ask_server(_GREETING_SECONDS)
        return self._describe(self._report)

    def known_identity(self) -> dict[str, Any]:
        try:
            return self._describe(self._ask_server(_GLANCE_SECONDS))
        except SecondtryError:
            return self._own_identity()

    def obstacle(self) -> str | None:
        try:
            find_endpoint(self._url, self._key_env)
        except SecondtryError as error:
            return str(error)
        return None

    async def start(self) -> None:
        from secondtry.models.client import ChatClient, greet, swapped

        await self.stop()
        endpoint = find_endpoint(self._url, self._key_env)
        report = await greet(endpoint, self._served_name, _GREETING_SECONDS)
        if self._report not in (None, report):
            raise swapped(endpoint, self._served_name)
        self._report = report
        self._client = ChatClient(
            endpoint,
            self._served_name,
            report,
            # Time in a long queue at the server would count against the time-out.
            concurrency=min(self.capacity, 2 * report.slots) if report.slots else self.capacity,
            timeout=self._timeout,
            retries=self._retries,
            extra=self._extra,
        )

    async def stop(self) -> None:
        client, self._client = self._client, None
        if client:
            await client.close()

    async def require_continuation(self) -> None:
        await probe_continuation(self)

    async def generate(self, request: Request, on_text: Callable[[str], None] | None = None) -> Reply:
        if self._client is None:
            raise SecondtryError(f"{self.name} is not started: await its start() first.")
        return await self._client.generate(request, on_text)

    def _own_identity(self) -> dict[str, Any]:
        return {"name": short_name(self._served_name), "label": self._label, "extra": self._extra}

    def _describe(self, report: "ServerReport") -> dict[str, Any]:
        return self._own_identity() | report.identity()

    def _ask_server(self, seconds: float) -> "ServerReport":
        from secondtry.models.client import greet

        endpoint = find_endpoint(self._url, self._key_env)
        # A thread of its own, since this one may be running an event loop.
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(asyncio.run, greet(endpoint, self._served_name, seconds)).result()
