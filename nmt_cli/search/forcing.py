"""A lane's worker for known pairs, as `Frontier` is its worker for searches."""

from collections.abc import Collection, Sequence

from nmt_cli.engines.interface import Decoder
from nmt_cli.search.request import ForceRequest


class Forcer:
    """One step completes every pair that has been admitted."""

    def __init__(self, decoder: Decoder) -> None:
        self._decoder = decoder
        self.requests: list[ForceRequest] = []

    def admit(self, requests: Sequence[ForceRequest]) -> None:
        self.requests += requests

    def step(self) -> list[ForceRequest]:
        requests, self.requests = self.requests, []
        attention = any(request.attention for request in requests)
        results = self._decoder.force([r.pair for r in requests], attention, whole=False)
        for request, forced in zip(requests, results, strict=True):
            request.forced = forced if request.attention else forced._replace(attention=None)
        return requests

    def drop(self, requests: Collection[ForceRequest]) -> list[ForceRequest]:
        return []  # A lane drops only after a step, and a step leaves nothing here.
