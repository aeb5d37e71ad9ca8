"""The Transformer as two lists of kernel calls: the encoder, and the decoder."""

import ctypes
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from nmt_cli.engines.interface import Ints
from nmt_cli.engines.native.int8 import Array, padded
from nmt_cli.engines.native.packing import Sizes
from nmt_cli.engines.native.structures import (
    ACTIVATIONS,
    BLOCK,
    LANES,
    NORMS,
    PANEL,
    STRIP,
    Call,
    Epilogue,
    Kernel,
    Keys,
)
from nmt_cli.engines.native.tokens import preview_error
from nmt_cli.errors import DamagedError
from nmt_cli.model.architecture import Architecture

STATES, NARROW, WIDE = range(3)  # The buffers: the residual stream, and two for the sub-layers.


class Program:
    def __init__(self, shape: Architecture, weights: Mapping[str, Array], int8: bool) -> None:
        self._shape, self._sizes, self._weights, self._int8 = shape, Sizes(shape), weights, int8
        self._dtype = np.int8 if int8 else np.float32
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

    def add_decoder(self) -> None:
        """Add the decoder. Call `add_output`, `add_preview` or both after it."""
        shape, width = self._shape, self._sizes.width
        self._embed("embedding", shape.vocab_size)
        for layer in range(shape.decoder_layers):
            self._self_attention(f"decoder.{layer}.self_attention", layer, Keys.TARGET)
            self._cross_attention(f"decoder.{layer}.cross_attention", layer)
            self._feed_forward(f"decoder.{layer}.feed_forward")
        self._end_stack("decoder")
        if self._int8:
            smoothing = self._floats(f"{self._sizes.output_table}.smoothing", 2, width)
            self._add(Kernel.ROTATE, input=STATES, output=NARROW, inputs=width, smoothing=smoothing)
            self._add(Kernel.QUANTIZE, input=NARROW, inputs=width)

    def add_output(self, tokens: Ints) -> None:
        """Score every token. `tokens` has -1 for those that are never proposed."""
        width, size = self._sizes.width, padded(self._shape.vocab_size)
        self._product(Kernel.OUTPUT, "output", STATES, width, WIDE, size, Epilogue.WRITE)
        self._calls[-1].tokens = self._address(tokens, (size,), np.int32)
        self._add(Kernel.SELECT, outputs=size)

    def add_preview(self, tokens: Ints) -> None:
        """Score only the tokens that a preview finds likely."""
        name, width, size = self._sizes.output_table, self._sizes.width, len(tokens)
        columns = padded(size, BLOCK)
        error = preview_error(self._weights[f"{name}.scales"])
        self._add(Kernel.TABULATE, input=NARROW, output=WIDE, inputs=width, scale=error)
        call = Call(Kernel.PREVIEW, input=WIDE, inputs=width, outputs=columns)
        signs = self._weights[f"{name}.signs"]
        call.weight = self._address(signs, (columns // 64, width // 8, 64), np.uint8)
        call.vectors = self._floats("preview.vectors", 2, columns)
        self._calls.append(call)
        self._on_table(Call(Kernel.RESCORE, input=WIDE, inputs=width, outputs=size), name, size)
        self._calls[-1].tokens = self._address(tokens, (padded(self._shape.vocab_size),), np.int32)

    def _embed(self, table: str, size: int) -> None:
        scale = self._shape.width**0.5 if self._shape.scale_embedding else 1.0
        call = Call(Kernel.EMBED, output=STATES, outputs=self._sizes.width, scale=scale)
        self._on_table(call, table, padded(size))

    def _on_table(self, call: Call, name: str, size: int) -> None:
        """Add a call that reads a table of tokens."""
        width = self._sizes.width
        call.weight = self._address(self._weights[f"{name}.rows"], (size, width), self._dtype)
        call.vectors = self._floats(f"{name}.vectors", size, 4)
        if self._int8:
            call.smoothing = self._floats(f"{name}.smoothing", 2, width)
        self._calls.append(call)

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
        if self._int8 and shape.gated:  # A product of two outputs has large outliers.
            self._add(Kernel.ROTATE, input=WIDE, output=WIDE, inputs=size)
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
    ) -> None:
        if self._int8:
            self._add(Kernel.QUANTIZE, input=source, inputs=inputs)
        self._product(Kernel.LINEAR, name, source, inputs, target, outputs, mode)

    def _product(
        self,
        kernel: Kernel,
        name: str,
        source: int,
        inputs: int,
        target: int,
        outputs: int,
        mode: Epilogue,
    ) -> None:
        size = outputs // PANEL, inputs // 4 if self._int8 else inputs, PANEL
        weight = self._address(self._weights[f"{name}.panels"], size, np.uint32)
        vectors = self._floats(f"{name}.vectors", 3, outputs)
        call = Call(kernel, mode, source, target, inputs, outputs, weight=weight, vectors=vectors)
        self._calls.append(call)

    def _sparse_linear(self, name: str, inputs: int, outputs: int) -> None:
        size = outputs // STRIP, inputs, STRIP
        weight = self._address(self._weights[f"{name}.strips"], size, self._dtype)
        vectors = self._floats(f"{name}.vectors", 3, outputs)
        self._add(Kernel.LIST, input=WIDE, output=NARROW, inputs=inputs)
        call = Call(
            Kernel.SPARSE, NARROW, WIDE, STATES, inputs, outputs, weight=weight, vectors=vectors
        )
        self._calls.append(call)

    def _norm(self, name: str, target: int) -> None:
        width, mode = self._sizes.width, NORMS.index(self._shape.norm)
        vectors = self._floats(name, 2, width)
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

    def _floats(self, name: str, *size: int) -> int:
        return self._address(self._weights[name], size, np.float32)

    def _address(self, array: Array, size: tuple[int, ...], dtype: type) -> int:
        """Check an array before a call gets it, so that no kernel can read past its end."""
        if array.shape != size or array.dtype != dtype or not array.flags.c_contiguous:
            cause = f"Packed weights of shape {array.shape} stand where the model has {size}."
            raise DamagedError(cause, "Copy the model again.")
        self._arrays.append(array)
        return array.ctypes.data
