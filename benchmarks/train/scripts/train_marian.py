"""Marian's trainer as a command: pymarian installs none."""

import shlex
import sys

import pymarian

pymarian.Trainer(shlex.join(sys.argv[1:])).train()
