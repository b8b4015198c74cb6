"""A real API server on loopback that holds a dump's objects exactly as they are."""

import base64
import http.client
import json
import os
import ssl
import subprocess
import time

from inputs import REPOSITORY, items_of
from measure import Failed, progress

# For each kind, its folder in etcd, and its group and plural in the API.
KINDS = {
    "CSINode": ("csinodes", "apis/storage.k8s.io/v1", "csinodes"),
    "DeviceClass": ("deviceclasses", "apis/resource.k8s.io/v1", "deviceclasses"),
    "Namespace": ("namespaces", "api/v1", "namespaces"),
    "Node": ("minions", "api/v1", "nodes"),
    "PersistentVolume": ("persistentvolumes", "api/v1", "persistentvolumes"),
    "PersistentVolumeClaim": ("persistentvolumeclaims", "api/v1", "persistentvolumeclaims"),
    "Pod": ("pods", "api/v1", "pods"),
    "PodDisruptionBudget": ("poddisruptionbudgets", "apis/policy/v1", "poddisruptionbudgets"),
    "PriorityClass": ("priorityclasses", "apis/scheduling.k8s.io/v1", "priorityclasses"),
    "ResourceClaim": ("resourceclaims", "apis/resource.k8s.io/v1", "resourceclaims"),
    "ResourceSlice": ("resourceslices", "apis/resource.k8s.io/v1", "resourceslices"),
    "StorageClass": ("storageclasses", "apis/storage.k8s.io/v1", "storageclasses"),
}
# etcd takes at most 128 operations and 1.5 MB in a transaction.
BATCH_OBJECTS, BATCH_BYTES = 128, 1 << 20


def wait_until(what, ready, patience, pause=0.5):
    """Returns the first true answer. A server that does not answer yet is no fault."""
    deadline = time.monotonic() + patience
    while time.monotonic() < deadline:
        try:
            if answer := ready():
                return answer
        except (OSError, http.client.HTTPException):
            pass
        time.sleep(pause)
    raise Failed(f"gave up on {what} after {patience} s")


class ControlPlane:
    """Takes three ports from `port` up."""

    def __init__(self, binaries, folder, port):
        self.folder, self.port = folder, port
        self.kubeconfig, self.certificate, self.key = (folder / it for it in ("kubeconfig", "tls.crt", "tls.key"))
        self.environment = {**os.environ, "PATH": f"{binaries}{os.pathsep}{os.environ['PATH']}"}

    def __enter__(self):
        try:
            self._script("up", self.folder, "--port-base", str(self.port))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._script("down", self.folder)

    def _script(self, *arguments):
        command = [REPOSITORY / "tools/control-plane", *arguments]
        done = subprocess.run(command, env=self.environment, capture_output=True, text=True)
        if done.returncode != 0:
            raise Failed(done.stderr.strip())

    def get(self, path, port=None):
        """The body of a 200 answer, from the API server or another that has its certificate."""
        trust = ssl.create_default_context(cafile=self.certificate)
        connection = http.client.HTTPSConnection("127.0.0.1", port or self.port, context=trust, timeout=30)
        try:
            token = {} if port else {"Authorization": "Bearer " + (self.folder / "token").read_text().strip()}
            connection.request("GET", path, headers=token)
            answer = connection.getresponse()
            return answer.read().decode() if answer.status == 200 else None
        finally:
            connection.close()

    def load(self, dump, patience):
        """Writes straight into etcd: the API would drop each status, and take an hour at full size."""
        progress(f"loading {dump.name} into a control plane")
        etcd = http.client.HTTPConnection("127.0.0.1", self.port + 1, timeout=patience)
        batch, size, last_of_kind = [], 0, {}
        for text in items_of(dump):
            item = json.loads(text)
            folder, group, plural = KINDS[item["kind"]]
            name, namespace = item["metadata"]["name"], item["metadata"].get("namespace")
            key = "/".join(filter(None, ["/registry", folder, namespace, name]))
            scope = f"namespaces/{namespace}/" if namespace else ""
            last_of_kind[plural] = f"/{group}/{scope}{plural}/{name}?resourceVersion=0"
            if len(batch) == BATCH_OBJECTS or size + len(text) > BATCH_BYTES:
                commit(etcd, batch)
                batch, size = [], 0
            batch.append(
                b'{"requestPut":{"key":"%s","value":"%s"}}' % tuple(map(base64.b64encode, (key.encode(), text)))
            )
            size += len(text)
        commit(etcd, batch)
        etcd.close()
        # resourceVersion=0 is answered from the cache, which also serves the programs under test.
        for plural, path in last_of_kind.items():
            wait_until(f"the API server's cache of {plural}", lambda: self.get(path), patience)


def commit(etcd, puts):
    try:
        etcd.request("POST", "/v3/kv/txn", b'{"success":[%s]}' % b",".join(puts))
        answer = etcd.getresponse()
        body = answer.read()
    except (OSError, http.client.HTTPException) as error:
        raise Failed(f"etcd did not answer: {error}") from error
    if answer.status != 200:
        raise Failed(f"etcd refused a write: {body[:200].decode(errors='replace')}")
