"""sockeye-train, with a line for each update. Its own log counts padded source tokens."""

import time

import torch.distributed
from sockeye import constants, train, utils
from sockeye.data_io import Batch
from sockeye.training import EarlyStoppingTrainer

step = EarlyStoppingTrainer._step


def counted_step(trainer: EarlyStoppingTrainer, batch: Batch) -> bool:
    updated = step(trainer, batch)
    tokens = (batch.labels[constants.TARGET_LABEL_NAME] != constants.PAD_ID).sum()
    if utils.is_distributed():
        torch.distributed.all_reduce(tokens)
    if utils.is_primary_worker():
        print(f"Update of {int(tokens)} tokens at {time.monotonic():.3f}", flush=True)
    return updated


EarlyStoppingTrainer._step = counted_step
train.main()
