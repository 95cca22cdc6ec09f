"""Cost-complexity pruning: the subtree with the least mean squared error + α × its leaves."""

import numpy as np

# Values of α this close, as a share of the larger, differ by rounding error.
TIE = 1e-9


class Pruning:
    """A whole tree, from each node's (left, right) `children`, which come after it and are −1 at a
    leaf; its mean; and the fall in the tree's mean squared error by its split.

    Attributes
    ----------
    alphas : the α from which each node is no longer split; 0 at a leaf
    """

    def __init__(self, children: np.ndarray, means: np.ndarray, gains: np.ndarray) -> None:
        self._children, self._means = children, means
        self._inner = np.flatnonzero(children[:, 0] >= 0).tolist()
        pairs, alphas = children.tolist(), [0.0] * len(means)
        # Under each node, the groups of splits that go together, as ascending (α, gain, splits).
        groups: dict[int, list[tuple[float, float, int]]] = {}
        for node in reversed(self._inner):
            below = sorted(group for child in pairs[node] for group in groups.pop(child, ()))
            gain, splits = float(gains[node]), 1
            # Splits that would outlive this one go with it, and lengthen its life.
            while below and below[-1][0] >= gain / splits:
                _, more_gain, more_splits = below.pop()
                gain, splits = gain + more_gain, splits + more_splits
            alphas[node] = gain / splits
            groups[node] = [*below, (alphas[node], gain, splits)]
        for node in self._inner:
            for child in pairs[node]:
                alphas[child] = min(alphas[child], alphas[node])
        self.alphas = np.array(alphas)

    def candidates(self) -> tuple[np.ndarray, np.ndarray]:
        """An α for each distinct subtree, from the root alone to the whole tree, and its number of
        leaves. Each α is the geometric mean of the range that gives its subtree."""
        steps = np.unique(self.alphas[self.alphas > 0])[::-1]
        between = np.sqrt(steps[:-1] * steps[1:])[steps[1:] < (1 - TIE) * steps[:-1]]
        values = np.concatenate([[np.inf], between, [0.0] * bool(steps.size)])
        return values, 1 + self._while_split(np.ones(len(self.alphas)), values).astype(int)

    def least_alpha(self, value: float) -> float:
        """The least α that gives the same subtree as `value`."""
        return float(self.alphas[self.alphas <= value].max())

    def squared_errors(
        self, values: np.ndarray, leaves: np.ndarray, target: np.ndarray, weight: np.ndarray
    ) -> np.ndarray:
        """Σ weight × (target − forecast)² with the tree pruned at each of the `values` of α, for
        rows that end at these `leaves` of the whole tree."""
        inner, children = self._inner, self._children
        centred, means = target - self._means[0], self._means - self._means[0]
        weights, sums = (np.bincount(leaves, v, len(means)) for v in (weight, weight * centred))
        for node, (left, right) in zip(inner[::-1], children[inner[::-1]].tolist(), strict=True):
            weights[node], sums[node] = weights[left] + weights[right], sums[left] + sums[right]
        own, change = means * (means * weights - 2 * sums), np.zeros(len(means))
        change[inner] = own[children[inner]].sum(axis=1) - own[inner]
        return np.einsum("i,i,i->", weight, centred, centred) + self._while_split(change, values)

    def _while_split(self, amounts: np.ndarray, values: np.ndarray) -> np.ndarray:
        """At each α, the sum of the amounts of the nodes that are still split."""
        order = np.argsort(-self.alphas, kind="stable")
        return np.append(0, amounts[order].cumsum())[np.searchsorted(-self.alphas[order], -values)]
