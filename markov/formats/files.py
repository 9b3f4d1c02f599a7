"""Reading and writing a chain, in the format that the file's suffix names."""

import re
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from driftlab_base import InputError, Progress, silent
from driftlab_base.files import replacing
from markov.chains.chain import Chain
from markov.chains.derived import DerivedChain, as_chain
from markov.chains.starts import Source, read_start
from markov.chains.vectors import Mask, arithmetic
from markov.formats import drn, matrix_market, prism
from markov.formats.writing import Listing

FORMATS = {".drn": drn, ".tra": prism, ".mtx": matrix_market, ".mm": matrix_market}


def read_chain(file: str | PathLike[str]) -> Chain:
    """Read Storm's .drn, PRISM's .tra with the .lab and reward files beside it, or .mtx."""
    path = Path(file)
    reader = _format_of(path)
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    chain: Chain = reader.read(path)
    return chain


def write_chain(
    source: Source,
    file: str | PathLike[str],
    start: Any = None,
    target: Any = None,
    reward: Any = None,
    exact: bool = False,
    progress: Progress = silent,
) -> list[Path]:
    """Write a chain, or the chain of a model, and return the files written.

    The states of `start` get the label `init`, and those of `target` the label `target`. A model
    gets the reward `steps`. No format holds a start's probabilities, and .mtx holds no labels.
    """
    path = Path(file)
    writer = _format_of(path)
    if not path.parent.is_dir():
        raise InputError(f"The folder {path.parent} does not exist.")
    if writer is matrix_market and any(part is not None for part in (start, target, reward)):
        raise InputError(f"{path} would hold no start, target or reward; use .drn or .tra.")
    chain = as_chain(source, progress)
    labels = {"init": np.zeros(0, dtype=bool)} | chain.labels
    labels["init"] = _initial(source, chain, start)
    rewards = {name: chain.values(name, exact) for name in chain.rewards}
    if target is not None or isinstance(chain, DerivedChain):
        labels["target"] = chain.mask(target)
    if isinstance(chain, DerivedChain):
        rewards["steps"] = arithmetic(exact).of(np.ones(chain.size, dtype=int))
    if reward is not None and not (isinstance(reward, str) and reward in rewards):
        rewards[drn.UNNAMED_REWARD] = chain.values(reward, exact)
    for name in (*labels, *rewards):
        if not re.fullmatch(r"[\w.-]+" if name in rewards else r'[^"\n\r]+', name):
            raise InputError(f"A chain file cannot hold the name {name!r}; rename it.")
    files = writer.write(Listing.of(chain, labels, rewards, exact), path)
    # Files that exist stay as they are until all the new ones are complete.
    with ExitStack() as written:
        for each, pieces in files.items():
            stream = written.enter_context(replacing(each))
            stream.writelines(pieces)
            stream.flush()
    return list(files)


def _initial(source: Source, chain: Chain, start: Any) -> Mask:
    states = read_start(source, "uniform" if start is None else start).states
    if not len(states):
        return np.ones(chain.size, dtype=bool)
    return chain.mask_of_rows(chain.indices(states))


def _format_of(path: Path) -> ModuleType:
    if path.suffix.lower() not in FORMATS:
        raise InputError(
            f"A chain file must end in .drn (Storm), .tra (PRISM) or .mtx (Matrix Market), "
            f"unlike {path}."
        )
    return FORMATS[path.suffix.lower()]
