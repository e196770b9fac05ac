"""A service's Prometheus metrics."""

import httpx
from prometheus_client.parser import text_string_to_metric_families


class Metrics:
    def __init__(self, text):
        self.samples = [
            sample for family in text_string_to_metric_families(text) for sample in family.samples
        ]

    def total(self, name, **labels):
        return sum(s.value for s in self.samples if s.name == name and labels.items() <= s.labels.items())


def scrape(address):
    return Metrics(
        httpx.get(f"http://{address}/metrics", trust_env=False, timeout=30).raise_for_status().text
    )
