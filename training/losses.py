"""What training asks for. Rows 0..n are originals, and rows n..2n are their copies."""

import torch
from torch import Tensor
from torch.nn import functional

from sameframe.schemas.fingerprint import GRID

CODE_TEMPERATURE = 0.085
CELL_TEMPERATURE = 0.1
SPREAD = 3.0  # the weight of pushing each code away from its nearest stranger
CELLS_DRAWN = 4  # from each pair


def soft_bits(values: Tensor, hardness: float) -> Tensor:
    return functional.normalize(torch.tanh(values * hardness), dim=-1)


def code_loss(codes: Tensor) -> Tensor:
    """InfoNCE, and a term that evens out the crowded parts of the space."""
    count = len(codes)
    rows = torch.arange(count)
    partners = rows.roll(count // 2)
    likeness = (codes @ codes.T).masked_fill(torch.eye(count, dtype=torch.bool), -2)
    contrast = functional.cross_entropy(likeness / CODE_TEMPERATURE, partners)
    nearest = likeness.scatter(1, partners[:, None], -2).amax(1)
    return contrast - SPREAD * (1.001 - nearest).log().mean()


def layout_loss(cells: Tensor, matrices: Tensor, hardness: float) -> Tensor:
    """A cell must resemble the same spot of the other view more than any other spot drawn.

    `matrices` take each picture's unit square to its view's.
    """
    pairs = len(cells) // 2
    # Start from either view in turn: cells of a crop are seen enlarged, those of an inset shrunk.
    own = torch.arange(pairs) + pairs * (torch.arange(pairs) % 2)
    other = (own + pairs) % len(cells)
    steps = (torch.arange(GRID) + 0.5) / GRID
    centres = torch.stack([steps.repeat(GRID), steps.repeat_interleave(GRID), torch.ones(GRID**2)])
    in_picture = matrices[own].inverse() @ centres
    in_other = matrices[other] @ in_picture
    in_picture, in_other = (points[:, :2] / points[:, 2:] for points in (in_picture, in_other))
    shared = ((in_picture - 0.5).abs().amax(1) < 0.5) & ((in_other - 0.5).abs().amax(1) < 0.5)

    drawn = (torch.rand(shared.shape) + shared).topk(CELLS_DRAWN).indices
    rows, kept = torch.arange(pairs)[:, None], shared.gather(1, drawn)
    bits = torch.tanh(cells * hardness)
    anchors = bits[own].flatten(2).mT[rows, drawn][kept]
    spots = in_other.mT[rows, drawn][:, None] * 2 - 1
    found = functional.grid_sample(bits[other], spots, padding_mode="border", align_corners=False)
    found = found[:, :, 0].mT[kept]
    likeness = functional.normalize(anchors) @ functional.normalize(found).T / CELL_TEMPERATURE
    return functional.cross_entropy(likeness, torch.arange(len(likeness)))
