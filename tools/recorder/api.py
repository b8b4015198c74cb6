"""A client for the API server that tools/control-plane starts."""

from __future__ import annotations

import http.client
import json
import ssl
import threading
import time
from collections.abc import Iterator, Sequence
from http import HTTPStatus
from pathlib import Path

from .objects import CLUSTER_KINDS, KINDS, Json


class Refused(Exception):
    def __init__(self, code: int, message: str) -> None:
        super().__init__(f"{code} {message}")
        self.code = code

    @property
    def overtaken(self) -> bool:
        """Whether someone else made, changed or deleted the object first."""
        return self.code in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT)


def plural(kind: str) -> str:
    word = kind.lower()
    if word.endswith("y"):
        return word[:-1] + "ies"
    return word + ("es" if word.endswith("s") else "s")


def url(kind: str, namespace: str = "", name: str = "") -> str:
    version = KINDS[kind]
    scope = f"/namespaces/{namespace}" if namespace and kind not in CLUSTER_KINDS else ""
    return f"{'/apis' if '/' in version else '/api'}/{version}{scope}/{plural(kind)}{'/' + name if name else ''}"


def pod_url(pod: Json) -> str:
    return url("Pod", pod["metadata"]["namespace"], pod["metadata"]["name"])


class Api:
    def __init__(self, folder: Path, port: int) -> None:
        self.port, self.local = port, threading.local()
        self.tls = ssl.create_default_context(cafile=folder / "tls.crt")
        self.headers = {"Authorization": "Bearer " + (folder / "token").read_text().strip()}

    def connect(self, timeout: float | None) -> http.client.HTTPSConnection:
        return http.client.HTTPSConnection("127.0.0.1", self.port, timeout=timeout, context=self.tls)

    def __call__(self, method: str, path: str, body: Json | None = None, patch: str = "merge") -> Json:
        if time.monotonic() > getattr(self.local, "expires", 0):  # the server closes idle connections
            self.local.connection = self.connect(120)
        self.local.expires = time.monotonic() + 30
        content = f"application/{patch}-patch+json" if method == "PATCH" else "application/json"
        headers = self.headers | {"Content-Type": content}
        self.local.connection.request(method, path, body and json.dumps(body).encode(), headers)
        reply = self.local.connection.getresponse()
        answer: Json = json.loads(reply.read())
        if reply.status >= HTTPStatus.MULTIPLE_CHOICES:
            raise Refused(reply.status, f"{method} {path}: {answer.get('message')}")
        return answer

    def watch(self, kind: str) -> Iterator[tuple[str, Json]]:
        version = "0"  # begins with what the server has cached; an old etcd cannot confirm that the cache is fresh
        while True:
            connection = self.connect(None)
            connection.request("GET", f"{url(kind)}?watch=1&resourceVersion={version}", headers=self.headers)
            for line in connection.getresponse():
                event = json.loads(line)
                if event.get("type", "ERROR") == "ERROR":
                    status = event.get("object", event)
                    raise Refused(status["code"], f"watching {plural(kind)}: {status['message']}")
                version = event["object"]["metadata"]["resourceVersion"]
                yield event["type"], event["object"]

    def change_taints(self, node: str, add: Sequence[Json] = (), remove: str = "") -> None:
        dropped = {remove, *(taint["key"] for taint in add)}
        while True:
            stored = self("GET", url("Node", name=node))
            kept = [taint for taint in stored["spec"].get("taints", []) if taint["key"] not in dropped]
            unchanged = {"resourceVersion": stored["metadata"]["resourceVersion"]}
            try:
                self("PATCH", url("Node", name=node), {"metadata": unchanged, "spec": {"taints": [*kept, *add]}})
                return
            except Refused as refusal:
                if refusal.code != HTTPStatus.CONFLICT:
                    raise

    def create_service_account(self, namespace: str) -> None:
        """Pods are refused without it, and the controller that would make it does not run."""
        account = {"metadata": {"name": "default"}, "automountServiceAccountToken": False}
        self("POST", f"/api/v1/namespaces/{namespace}/serviceaccounts", account)
