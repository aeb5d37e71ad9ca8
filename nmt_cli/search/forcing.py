"""A batch of known pairs, in the form in which a lane runs its batches."""

from collections.abc import Collection, Sequence

from nmt_cli.engines.interface import Decoder
from nmt_cli.search.request import ForceRequest


class Forcer:
    """Its one step completes every pair that it has admitted."""

    def __init__(self, decoder: Decoder) -> None:
        self._decoder = decoder
        self.requests: list[ForceRequest] = []

    def admit(self, requests: Sequence[ForceRequest]) -> None:
        self.requests += requests

    def step(self) -> list[ForceRequest]:
        attention = any(request.attention for request in self.requests)
        results = self._decoder.force([r.pair for r in self.requests], attention, whole=False)
        for request, forced in zip(self.requests, results, strict=True):
            request.forced = forced if request.attention else forced._replace(attention=None)
        return self.drop(self.requests)

    def drop(self, requests: Collection[ForceRequest]) -> list[ForceRequest]:
        dropped = [request for request in self.requests if request in requests]
        self.requests = [request for request in self.requests if request not in dropped]
        return dropped
