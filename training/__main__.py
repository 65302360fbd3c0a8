"""Train a model on folders of pictures, on a CPU, and write it as ONNX."""

from pathlib import Path

import torch

from training.command import command_line, start
from training.edits import Editor
from training.export import export
from training.pictures import compose, picture_of, read_folder
from training.stickers import make_stickers
from training.train import Batches, train
from training.zooms import make_examples, train_zooms

COMPOSED_PER_PICTURE, MOST_COMPOSED = 6, 40_000
# How often each kind is drawn. The first is what the product will meet.
SHARES = {"own": 0.55, "extra": 0.1, "composed": 0.35}


def main() -> None:
    parser = command_line("python -m training", __doc__, out="model.onnx", steps=8000)
    parser.add_argument(
        "--extra", type=Path, nargs="*", default=[], help="folders drawn less often"
    )
    args = parser.parse_args()
    dice, own = start(parser, args, read_folder)
    extra = [picture for folder in args.extra for picture in read_folder(folder)]
    stickers = make_stickers(dice, min(len(own), 2000))
    parts = own * 3 + extra
    count = min(len(own) * COMPOSED_PER_PICTURE, MOST_COMPOSED)
    composed = [picture_of(compose(dice, parts, stickers)) for _ in range(count)]

    kinds = {"own": own, "extra": extra, "composed": composed}
    print(", ".join(f"{len(kind):,} {name}" for name, kind in kinds.items()), flush=True)
    weights = [SHARES[name] / len(kind) for name, kind in kinds.items() for _ in kind]
    editor = Editor(dice, own + composed, stickers)
    pictures, chances = own + extra + composed, torch.tensor(weights)
    network = train(Batches(pictures, chances, editor), args.steps)
    examples = make_examples(network, pictures, chances, editor, steps := args.steps // 2 + 1)
    export(network, train_zooms(network, examples, steps), examples, args.out)


if __name__ == "__main__":
    main()
