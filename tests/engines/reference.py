"""Random models, and what the torch model's plain forward pass makes of them."""

import random
from functools import cache
from types import SimpleNamespace

import numpy as np
import torch

from nmt_cli.engines.interface import Pair
from nmt_cli.engines.native.engine import NativeEngine
from nmt_cli.model.architecture import Architecture
from nmt_cli.model.transformer import Transformer
from nmt_cli.native import library
from nmt_cli.search.request import Request
from tests.helpers import pack

IDS = SimpleNamespace(eos=0, bos=1, banned=(1, 2), masked=(3,))


def random_architecture(seed):
    """Choose each field on its own, with sizes that fit no vector or tile."""
    rng = random.Random(seed)
    heads = rng.choice([1, 2, 3, 5])
    return Architecture(
        vocab_size=rng.choice([7, 45, 333, 1101]),
        encoder_layers=rng.randint(1, 2),
        decoder_layers=rng.randint(1, 3),
        width=2 * heads * rng.choice([3, 8, 13, 32]),
        feed_forward=2050 if seed % 8 == 0 else rng.choice([5, 64, 131]),
        heads=heads,
        activation=["relu", "swish", "gelu", "gelu_tanh"][seed % 4],
        sinusoids=["interleaved", "halves", "fairseq", "none"][seed // 2 % 4],
        source_vocab_size=rng.choice([None, 1200]),
        norm=rng.choice(["layer", "rms"]),
        norm_epsilon=rng.choice([1e-6, 1e-2]),
        head_size=rng.choice([None, None, 7, 64]),
        position_offset=rng.choice([0, 2]),
        relative_buckets=rng.choice([0, 8]),
        relative_distance=5,
        **{name: rng.random() < 0.5 for name in FLAGS},
    )


FLAGS = [name for name, value in vars(Architecture).items() if isinstance(value, bool)]


def random_checkpoint(shape):
    """Biases and norms are random too, so that a dropped term shows."""
    rng, weights = np.random.default_rng(0), {}
    for name, size in shape.shapes().items():
        spread = 0.5 if "position_bias" in name else size[1] ** -0.5 if size[1:] else 0.1
        mean = name.endswith("_norm.weight")
        weights[name] = rng.normal(mean, spread, size).astype(np.float32)
    return SimpleNamespace(
        config=SimpleNamespace(architecture=shape), weights=weights, subwords=IDS, adjustment=None
    )


def previewed_checkpoint(sharpness=4):
    """Its vocabulary is large enough for a preview. At a low sharpness, no token stands out."""
    shape = Architecture(16_345, 1, 1, 256, 64, 4, output_bias=True, tied_output=False)
    loaded = random_checkpoint(shape)
    loaded.weights["output_embedding"] *= sharpness
    return loaded


def forward_table(loaded):
    """Return the model as a table of probabilities, for `plain_search`."""
    model = Transformer.from_weights(loaded.config.architecture, loaded.weights)

    @cache
    @torch.no_grad()
    def table(source, prefix):
        state = model(pack([source]), pack([[IDS.bos, *prefix]]))[-1]
        logits = torch.nn.functional.linear(state, model.output_weight, model.output_bias).double()
        scored = torch.arange(len(logits)) != IDS.masked[0]
        p = logits.where(scored, -torch.inf).softmax(0)
        return p.index_fill(0, torch.tensor(IDS.banned), 0).tolist()

    return table


def random_requests(shape, beams, batch_size=3):
    """They run three at a time, so that each joins others that are half done."""
    rng, ids = random.Random(0), range(4, shape.vocab_size)
    return [
        Request((*rng.choices(ids, k=length), IDS.eos), cap, rng.choice(beams), (), batch_size)
        for length, cap in [(1, 4), (18, 8), (3, 3), (2, 5), (5, 2)]
    ]


def random_pairs(shape):
    rng, ids = random.Random(1), range(4, shape.vocab_size)
    return [
        Pair(rng.choices(ids, k=source), [*rng.choices(ids, k=target), IDS.eos])
        for source, target in [(1, 3), (37, 40), (6, 0), *[(4, 4)] * 20]
    ]


def forward_logprobs(loaded, pairs):
    """Return the log-probability of every target token, end to end."""
    model = Transformer.from_weights(loaded.config.architecture, loaded.weights)
    with torch.no_grad():
        sides = [r.source for r in pairs], [[IDS.bos, *r.target[:-1]] for r in pairs]
        states = model(*map(pack, sides))
        logits = torch.nn.functional.linear(states, model.output_weight, model.output_bias)
        logits[:, IDS.masked] = -torch.inf
        targets = torch.tensor([token for r in pairs for token in r.target])
        return logits.log_softmax(1).gather(1, targets[:, None])[:, 0].numpy()


def forward_attention(loaded, pair):
    """Compute [target tokens, layers, source tokens] from the queries and keys by the formula."""
    model = Transformer.from_weights(shape := loaded.config.architecture, loaded.weights)
    outputs = []
    for layer in model.decoder:
        for linear in (layer.cross_attention.key_value, layer.cross_attention.query):
            linear.register_forward_hook(lambda _, __, output: outputs.append(output))
    with torch.no_grad():
        model(pack([pair.source]), pack([[IDS.bos, *pair.target[:-1]]]))
    size, layers = shape.attention_width // shape.heads, []
    for both, query in zip(outputs, outputs[shape.decoder_layers :], strict=False):
        key = both[:, : shape.attention_width].unflatten(1, (-1, size))
        scores = torch.einsum("the,she->ths", query.unflatten(1, (-1, size)), key)
        layers.append((scores / (size**0.5 if shape.scale_attention else 1)).softmax(2).mean(1))
    return torch.stack(layers, 1).numpy()


def native_engine(level, precision, loaded, threads=1):
    kernels = library.load(level) if isinstance(level, str) else level
    return NativeEngine(loaded, precision, kernels, threads)
