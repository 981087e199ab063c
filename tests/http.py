"""A client of the service, and the processes behind it."""

import socket
from contextlib import suppress
from dataclasses import asdict, dataclass
from urllib.parse import urlsplit

import numpy as np
import psutil
import requests
from prometheus_client.parser import text_string_to_metric_families


@dataclass
class Client:
    url: str
    key: str | None = None

    def send(self, method, route, headers=None, timeout=120, **options):
        key = {"Authorization": f"Bearer {self.key}"} if self.key else {}
        with requests.Session() as session:
            session.trust_env = False
            return session.request(
                method, self.url + route, headers=key | (headers or {}), timeout=timeout, **options
            )

    def get(self, route, **options):
        return self.send("GET", route, **options)

    def post(self, route="/v1/match", **options):
        return self.send("POST", route, **options)

    def match(self, group, **fields):
        response = self.post(json=asdict(group) | fields)
        assert response.status_code == 200, response.text
        return response.json()

    def metric(self, name, **labels):
        return sum(
            sample.value
            for family in text_string_to_metric_families(self.get("/metrics").text)
            for sample in family.samples
            if sample.name == f"kpa_ray_{name}" and labels.items() <= sample.labels.items()
        )

    def begin(self, header, body=b""):
        """An open connection, on which a request has been sent as far as given."""
        address = urlsplit(self.url)
        connection = socket.create_connection((address.hostname, address.port), timeout=60)
        head = f"POST /v1/match HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer {self.key}\r\n"
        connection.sendall(f"{head}{header}\r\n\r\n".encode() + body)
        return connection


def scores_of(answer):
    return np.array([result["scores"] for result in answer["results"]])


def error_of(response):
    """Its status, code and field, once it has proved to have the one shape."""
    assert response.headers["content-type"] == "application/json", response.text
    (error,) = response.json().values()
    assert set(error) == {"code", "message", "field"}
    return response.status_code, error["code"], error["field"]


def replicas(deployment, root=None):
    """The processes of a deployment, among the descendants of a process."""
    found = []
    for process in psutil.Process(root).children(recursive=True):
        with suppress(psutil.Error):
            if f"ServeReplica:kpa-ray:{deployment}" in " ".join(process.cmdline()):
                found.append(process)
    return found
