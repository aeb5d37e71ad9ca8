"""A sentencepiece model as the protobuf message that it is, for reading and editing."""

from typing import Any


def parse(model: bytes = b"") -> Any:
    # It is slow, and translating does not need it.
    from sentencepiece import sentencepiece_model_pb2

    messages: Any = sentencepiece_model_pb2  # It makes its classes at run time.
    return messages.ModelProto.FromString(model)
