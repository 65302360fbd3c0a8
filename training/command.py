"""What the training commands share."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable
from pathlib import Path
from random import Random
from typing import TypeVar

import cv2
import torch

FEWEST_PICTURES = 16

Read = TypeVar("Read")


def command_line(name: str, purpose: str, *, out: str, steps: int) -> ArgumentParser:
    parser = ArgumentParser(prog=name, description=purpose)
    parser.add_argument("folder", type=Path, help="distinct pictures like those you will match")
    parser.add_argument("--out", type=Path, default=Path(out))
    parser.add_argument("--steps", type=int, default=steps)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int, default=1)
    return parser


def start(
    parser: ArgumentParser, args: Namespace, read: Callable[[Path], Iterable[Read]]
) -> tuple[Random, list[Read]]:
    """Seed everything, and read the folder."""
    if not args.out.parent.is_dir():
        parser.error(f"there is no folder {args.out.parent} to write the model in")
    torch.manual_seed(args.seed)
    torch.set_num_threads(args.threads)
    cv2.setNumThreads(1)
    pictures = list(read(args.folder))
    if len(pictures) < FEWEST_PICTURES:
        parser.error(
            f"{args.folder} has {len(pictures)} usable pictures of {FEWEST_PICTURES} needed"
        )
    return Random(args.seed), pictures
