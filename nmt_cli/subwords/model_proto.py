"""A sentencepiece model as the protobuf message that it is, for reading and editing."""

from typing import Any


def parse(model: bytes = b"") -> Any:
    # This import is slow, and translating does not need it.
    from sentencepiece import sentencepiece_model_pb2

    messages: Any = sentencepiece_model_pb2  # It makes its classes at run time.
    return messages.ModelProto.FromString(model)


def with_characters(model: bytes, characters: list[str]) -> bytes:
    """Add the characters as pieces. No longer piece has them, so other text is cut as before."""
    proto = parse(model)
    lowest, known = min(p.score for p in proto.pieces), {p.piece for p in proto.pieces}
    for character in dict.fromkeys(characters):
        if character not in known:
            proto.pieces.add(piece=character, score=lowest)
    return bytes(proto.SerializeToString())
