"""The Transformer as two lists of kernel calls: the encoder, and the decoder."""

import ctypes
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from nmt_cli.engines.interface import Floats, Ints
from nmt_cli.engines.native.library import (
    ACTIVATIONS,
    LANES,
    NORMS,
    PANEL,
    STRIP,
    Call,
    Epilogue,
    Kernel,
    Keys,
)
from nmt_cli.engines.native.packing import Array, Sizes, padded
from nmt_cli.errors import DamagedError
from nmt_cli.model.architecture import Architecture

STATES, NARROW, WIDE = range(3)  # The buffers: the residual stream, and two for the sub-layers.


class Program:
    def __init__(self, shape: Architecture, weights: Mapping[str, Array], int8: bool) -> None:
        self._shape, self._sizes, self._weights, self._int8 = shape, Sizes(shape), weights, int8
        self._calls: list[Call] = []
        self._arrays: list[Array] = []  # The calls hold only their addresses.

    @cached_property
    def calls(self) -> "ctypes.Array[Call]":
        """Return the calls, which are valid only while this object lives."""
        return (Call * len(self._calls))(*self._calls)

    def add_encoder(self) -> None:
        """The encoder leaves each decoder layer's keys and values in the source tokens' slots."""
        shape, attention = self._shape, self._sizes.attention
        table = "source_embedding" if shape.source_vocab_size else "embedding"
        self._embed(table, shape.source_vocab_size or shape.vocab_size)
        for layer in range(shape.encoder_layers):  # Each borrows the slots of decoder layer 0.
            self._self_attention(f"encoder.{layer}.self_attention", 0, Keys.SOURCE)
            self._feed_forward(f"encoder.{layer}.feed_forward")
        self._end_stack("encoder")
        for layer in range(shape.decoder_layers):
            name = f"decoder.{layer}.cross_attention.key_value"
            self._linear(name, STATES, self._sizes.width, WIDE, 2 * attention)
            self._store(layer, 2 * attention)

    def add_decoder(self, tokens: Ints, own_bias: Floats | None) -> None:
        """`tokens` are the output layer's. With `own_bias`, each sentence adds its shortlist."""
        shape, width = self._shape, self._sizes.width
        self._embed("embedding", shape.vocab_size)
        for layer in range(shape.decoder_layers):
            self._self_attention(f"decoder.{layer}.self_attention", layer, Keys.TARGET)
            self._cross_attention(f"decoder.{layer}.cross_attention", layer)
            self._feed_forward(f"decoder.{layer}.feed_forward")
        self._end_stack("decoder")
        if len(tokens) > padded(shape.vocab_size):
            raise ValueError("The output layer has more tokens than the vocabulary.")
        if self._int8:
            factors = self._address(self._weights["output.smoothing"], (width,), np.float32)
            self._add(Kernel.ROTATE, input=STATES, output=NARROW, inputs=width, vectors=factors)
        source = NARROW if self._int8 else STATES
        self._linear("output", source, width, WIDE, len(tokens), kernel=Kernel.OUTPUT)
        self._calls[-1].tokens = self._address(tokens, (padded(len(tokens)),), np.int32)
        self._add(Kernel.SELECT, input=STATES, inputs=width, outputs=len(tokens))
        if own_bias is not None:
            table = "embedding" if shape.tied_output else "output_embedding"
            self._calls[-1].weight = self._table(table, shape.vocab_size, width)
            self._calls[-1].vectors = self._address(
                own_bias, (padded(shape.vocab_size),), np.float32
            )

    def _embed(self, table: str, size: int) -> None:
        scale = self._shape.width**0.5 if self._shape.scale_embedding else 1.0
        weight = self._table(table, size, width := self._sizes.width)
        self._add(Kernel.EMBED, output=STATES, outputs=width, scale=scale, weight=weight)

    def _self_attention(self, name: str, layer: int, keys: Keys) -> None:
        shape, attention, bias = self._shape, self._sizes.attention, None
        self._begin(name, "query_key_value", 3 * attention)
        self._store(layer, 3 * attention)
        if shape.relative_buckets:
            table = self._weights[f"{name.partition('.')[0]}_position_bias"]
            offsets = 2 * (shape.relative_distance + LANES) + 1
            bias = self._address(table, (shape.heads, offsets), np.float32)
        self._attend(layer, keys, bias)
        self._end(name, NARROW, attention)

    def _cross_attention(self, name: str, layer: int) -> None:
        self._begin(name, "query", self._sizes.attention)
        self._attend(layer, Keys.SOURCE, None)
        self._end(name, NARROW, self._sizes.attention)

    def _feed_forward(self, name: str) -> None:
        shape, size = self._shape, self._sizes.feed_forward
        if shape.activation == "relu" and not shape.gated:
            self._begin(name, "expand", size, Epilogue.WRITE_RELU)
        else:
            self._begin(name, "expand", inputs := (1 + shape.gated) * size)
            mode = ACTIVATIONS.index(shape.activation)
            self._add(Kernel.ACTIVATE, mode=mode, output=WIDE, inputs=inputs, outputs=size)
        self._end(name, WIDE, size)

    def _begin(self, name: str, first: str, size: int, mode: Epilogue = Epilogue.WRITE) -> None:
        """Add a sub-layer's pre-norm and its first linear layer."""
        if self._shape.pre_norm:
            self._norm(f"{name}_norm", NARROW)
        source = NARROW if self._shape.pre_norm else STATES
        self._linear(f"{name}.{first}", source, self._sizes.width, WIDE, size, mode)

    def _end(self, name: str, source: int, size: int) -> None:
        """Add a sub-layer's last linear layer, the residual sum, and its post-norm."""
        if self._sizes.sparse and name.endswith("feed_forward"):
            self._sparse_linear(f"{name}.output", size, self._sizes.width)
        else:
            self._linear(f"{name}.output", source, size, STATES, self._sizes.width, Epilogue.ADD)
        if not self._shape.pre_norm:
            self._norm(f"{name}_norm", STATES)

    def _end_stack(self, stack: str) -> None:
        if self._shape.pre_norm:
            self._norm(f"{stack}_norm", STATES)

    def _linear(
        self,
        name: str,
        source: int,
        inputs: int,
        target: int,
        outputs: int,
        mode: Epilogue = Epilogue.WRITE,
        kernel: Kernel = Kernel.LINEAR,
    ) -> None:
        word, dtype = (4, np.int8) if self._int8 else (1, np.float32)
        size = outputs // PANEL, inputs // word, PANEL, word
        weight = self._address(self._weights[f"{name}.panels"], size, dtype)
        vectors = self._address(self._weights[f"{name}.vectors"], (3, outputs), np.float32)
        if self._int8:
            self._add(Kernel.QUANTIZE, input=source, inputs=inputs)
        call = Call(kernel, mode, source, target, inputs, outputs, weight=weight, vectors=vectors)
        self._calls.append(call)

    def _sparse_linear(self, name: str, inputs: int, outputs: int) -> None:
        weight = self._table(f"{name}.strips", outputs // STRIP * inputs, STRIP)
        bias = self._address(self._weights[f"{name}.vectors"], (outputs,), np.float32)
        self._add(Kernel.LIST, input=WIDE, output=NARROW, inputs=inputs)
        call = Call(
            Kernel.SPARSE, NARROW, WIDE, STATES, inputs, outputs, weight=weight, vectors=bias
        )
        self._calls.append(call)

    def _norm(self, name: str, target: int) -> None:
        width, mode = self._sizes.width, NORMS.index(self._shape.norm)
        vectors = self._address(self._weights[name], (2, width), np.float32)
        call = Call(Kernel.NORM, mode, STATES, target, width, width, vectors=vectors)
        call.scale = self._shape.norm_epsilon
        self._calls.append(call)

    def _store(self, layer: int, size: int) -> None:
        both = 2 * self._sizes.attention
        self._add(Kernel.STORE, input=WIDE, inputs=size, outputs=both, layer=layer)

    def _attend(self, layer: int, keys: Keys, bias: int | None) -> None:
        shape, size = self._shape, self._sizes.attention
        scale = (shape.attention_width / shape.heads) ** -0.5 if shape.scale_attention else 1.0
        call = Call(Kernel.ATTEND, keys, WIDE, NARROW, size, size, layer, scale, vectors=bias)
        self._calls.append(call)

    def _add(self, kernel: Kernel, **fields: float) -> None:
        self._calls.append(Call(kernel, **fields))

    def _table(self, name: str, size: int, width: int) -> int:
        words, dtype = (2, np.uint32) if self._int8 else (1, np.float32)
        return self._address(self._weights[name], (size, width // words), dtype)

    def _address(self, array: Array, size: tuple[int, ...], dtype: type) -> int:
        """Check an array before a call gets it, so that no kernel can read past its end."""
        if array.shape != size or array.dtype != dtype or not array.flags.c_contiguous:
            cause = f"Packed weights of shape {array.shape} stand where the model has {size}."
            raise DamagedError(cause, "Copy the model again.")
        self._arrays.append(array)
        return array.ctypes.data
