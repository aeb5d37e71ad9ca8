"""Weighs the evidence of words, by what is known of their translations.

The model is IBM Model 1 (Brown et al. 1993), turned round by Bayes' rule. Each stem has a few
likely *counterparts* in the other language. Finding one in the other sentence is evidence for a
translation, the more so the rarer it is. Finding none is evidence against, the more so the more
reliably the stem has one. So a stem of which nothing is known says nothing.
"""

from dataclasses import dataclass

import numpy as np

from nmt_cli.mining.stems import Floats, Indices, Mask, StemLists, Stems, kinds_of, look_up

_PAIRS_AT_ONCE = 256  # Their table of stems fits the CPU's cache.


@dataclass(frozen=True)
class Lexicon:
    """It explains the stems of one language by those of the other.

    Its tables have a row for each known stem, and then one for each kind of new stem.
    """

    stems: Stems  # They are sorted.
    counterparts: Stems  # The first column stands for the stem itself, as names are copied.
    weights: Floats  # The chance that a counterpart explains the stem, over its own frequency.
    unexplained: Floats  # The chance that no counterpart does.

    def evidence(self, own: StemLists, others: StemLists) -> Floats:
        """Return the evidence of each stem of `own`, beside the other sentence of its pair."""
        parts = [np.zeros(0)]
        for start in range(0, len(own), _PAIRS_AT_ONCE):
            part, beside = (side.part(start, start + _PAIRS_AT_ONCE) for side in (own, others))
            present, columns, weights, unexplained = self._search(part, beside)
            support = (present[part.owners[:, None], columns] * weights).sum(1)
            parts.append(np.log(unexplained + support / np.maximum(beside.sizes, 1)[part.owners]))
        return np.concatenate(parts)

    def evidence_table(self, own: StemLists, others: StemLists, longest: int) -> Floats:
        """Return the evidence of every sentence of `own`, beside every run of `others`.

        Item [n - 1, i, j] is for the n other sentences that end with i, and own sentence j.
        """
        present, columns, weights, unexplained = self._search(own, others)
        support = np.einsum("isc,sc->is", present[:, columns], weights.astype(np.float32))
        table = np.zeros((longest, len(others), len(own)))
        worded = np.flatnonzero(own.sizes)
        run_support, run_sizes = support, others.sizes.astype(np.float32)
        for more in range(min(longest, len(others))):
            if more:
                run_support = run_support[1:] + support[:-more]
                run_sizes = run_sizes[1:] + others.sizes[:-more].astype(np.float32)
            ratios = (
                unexplained.astype(np.float32) + run_support / np.maximum(run_sizes, 1)[:, None]
            )
            table[more, more:][:, worded] = np.add.reduceat(np.log(ratios), own.bounds[worded], 1)
        return table

    def _search(self, own: StemLists, others: StemLists) -> tuple[Mask, Indices, Floats, Floats]:
        """Return a table of which stems each other sentence has, and three things for each own
        stem: its counterparts' columns in that table, their weights, and `unexplained`.
        """
        vocabulary, other_columns = np.unique(others.stems, return_inverse=True)
        present = np.zeros((len(others), len(vocabulary) + 1), bool)  # The last column stays empty.
        present[others.owners, other_columns] = True
        distinct, which = np.unique(own.stems, return_inverse=True)
        rows = look_up(self.stems, distinct)
        rows = np.where(rows < 0, len(self.stems) + kinds_of(distinct), rows)
        counterparts = self.counterparts[rows]
        counterparts[:, 0] = distinct
        columns = look_up(vocabulary, counterparts)
        return present, columns[which], self.weights[rows[which]], self.unexplained[rows[which]]
