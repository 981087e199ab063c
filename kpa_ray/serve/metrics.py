"""What /metrics tells Prometheus."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest

from kpa_ray.serve.admission import Admission
from kpa_ray.serve.chunks import Reply

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600)


class Metrics:
    def __init__(self, admission: Admission) -> None:
        self._registry = registry = CollectorRegistry()

        def counter(name: str, about: str, *labels: str) -> Counter:
            return Counter(f"kpa_ray_{name}", about, labels, registry=registry)

        def histogram(name: str, about: str, buckets: tuple[float, ...], *labels: str) -> Histogram:
            return Histogram(f"kpa_ray_{name}", about, labels, buckets=buckets, registry=registry)

        def sizes(name: str, about: str, doublings: int) -> Histogram:
            return histogram(name, about, tuple(2**n for n in range(doublings + 1)))

        self._requests = counter("requests", "Requests. 499: the client left.", "route", "status")
        self._seconds = histogram("request_seconds", "Time to a good answer.", _SECONDS, "route")
        self._pairs = counter("pairs", "Pairs scored.", "fingerprint")
        self._waited = histogram("queue_seconds", "A chunk's wait for its batch.", _SECONDS)
        self._batch_requests = sizes("batch_requests", "Requests that share a batch.", 8)
        self._batch_arguments = sizes("batch_arguments", "Arguments in a batch.", 12)
        self._batch_tokens = sizes("batch_tokens", "Estimated tokens in a batch.", 16)
        for name, about, read in (
            ("queued_requests", "Requests waiting or being scored.", lambda: admission.requests),
            ("queued_tokens", "Estimated tokens yet to score.", lambda: admission.tokens),
        ):
            Gauge(f"kpa_ray_{name}", about, registry=registry).set_function(read)

    def count_request(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).inc()
        if status == 200:
            self._seconds.labels(route).observe(seconds)

    def count_reply(self, reply: Reply) -> None:
        if reply.scores is not None:
            pairs = sum(scores.values.size for scores in reply.scores)
            self._pairs.labels(reply.model.fingerprint).inc(pairs)
            self._waited.observe(reply.waited_seconds)
        if reply.batch:
            self._batch_requests.observe(reply.batch.chunks)
            self._batch_arguments.observe(reply.batch.arguments)
            self._batch_tokens.observe(reply.batch.tokens)

    def text(self) -> bytes:
        return generate_latest(self._registry)
