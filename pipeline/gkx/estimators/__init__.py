"""The textbook methods on a plain table of raw values, where scikit-learn lacks them."""

from gkx.estimators.linear import ComponentwiseBoosting, SubsetSelection
from gkx.estimators.sieve import Sieve
from gkx.estimators.trees import PrunedTree, out_of_bag_errors

__all__ = ["ComponentwiseBoosting", "PrunedTree", "Sieve", "SubsetSelection", "out_of_bag_errors"]
