"""What a worker counts, for Prometheus."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.events = Counter(
            "sameframe_events", "Events that this worker finished.", ["stage"], registry=registry
        )
        self.verdicts = Counter(
            "sameframe_verdicts", "Verdicts that this worker sent.", ["status"], registry=registry
        )
        self.retries = Counter(
            "sameframe_retries", "Fetches that this worker put off until later.", registry=registry
        )
        self.judging = Histogram(
            "sameframe_judging_seconds", "From the ledger to the verdict.", registry=registry
        )
        self.lag = Gauge(
            "sameframe_lag", "Events that a stage has yet to finish.", ["stage"], registry=registry
        )
        self.dead_letters = Gauge(
            "sameframe_dead_letters", "Messages in the dead-letter topic.", registry=registry
        )
