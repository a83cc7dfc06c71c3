#!/usr/bin/env python3
"""Train the bundled digit classifier, and draw the bundled picture.

The handwriting is scikit-learn's copy of "Optical Recognition of Handwritten Digits" (E. Alpaydin and
C. Kaynak, UCI Machine Learning Repository, CC BY 4.0): 1,797 digits of 8x8 pixels. Digits in the fonts that
come with Matplotlib are added. Each is moved, turned, thickened and shaded at random, light on dark and dark
on light, so that the model reads ordinary pictures of one digit.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from export_model import write_onnx
from matplotlib import get_data_path
from PIL import Image, ImageDraw, ImageFont
from sklearn.datasets import load_digits
from torch import Tensor, nn
from torch.nn import functional

SIDE = 32
BATCH = 64
HELD_OUT = 360
FONTS = (
    "DejaVu*[sfo].ttf",
    "DejaVu*-*.ttf",
    "STIXGeneral*.ttf",
    "cm[rb]10.ttf",
    "cmss10.ttf",
    "cmt[it]10.ttf",
)


def layer(inputs: int, outputs: int, kernel: int, stride: int = 1, groups: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


class InvertedResidual(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        wide = 3 * inputs
        self.expand, self.depthwise = layer(inputs, wide, 1), layer(wide, wide, 3, stride, wide)
        self.project = layer(wide, outputs, 1)
        self.skips = stride == 1 and inputs == outputs

    def forward(self, x: Tensor) -> Tensor:
        y = self.project(functional.hardswish(self.depthwise(functional.relu6(self.expand(x)))))
        return x + y if self.skips else y


class Digits(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = layer(1, 16, 5, 2)
        self.blocks = nn.Sequential(
            *(InvertedResidual(*sizes) for sizes in [(16, 24, 2), (24, 24, 1), (24, 40, 2), (40, 40, 1)])
        )
        self.head = layer(40, 128, 1)
        self.classifier = nn.Linear(128, 10)

    def forward(self, x: Tensor) -> Tensor:
        features = functional.hardswish(self.head(self.blocks(functional.hardswish(self.stem(x)))))
        return self.classifier(features.mean((2, 3)))


def handwritten() -> tuple[Tensor, Tensor]:
    """Ink is 1, and each digit fills the height of its picture."""
    data = load_digits()
    small = torch.tensor(data.images, dtype=torch.float32)[:, None] / 16
    return functional.interpolate(small, SIDE, mode="bicubic").clamp(0, 1), torch.tensor(data.target)


def printed() -> tuple[Tensor, Tensor]:
    folder = Path(get_data_path()) / "fonts" / "ttf"
    pictures = []
    for file in sorted({file for pattern in FONTS for file in folder.glob(pattern)}):
        for digit in "0123456789":
            canvas = Image.new("L", (SIDE, SIDE))
            font = ImageFont.truetype(file, 1.3 * SIDE)
            left, top, right, bottom = font.getbbox(digit)
            ImageDraw.Draw(canvas).text(
                ((SIDE - left - right) / 2, (SIDE - top - bottom) / 2), digit, 255, font
            )
            pictures.append(torch.tensor(np.array(canvas))[None] / 255)
    return torch.stack(pictures), torch.arange(len(pictures)) % 10


def distort(ink: Tensor) -> Tensor:
    def between(low: float, high: float) -> Tensor:
        return torch.empty(len(ink), 1, 1, 1).uniform_(low, high)

    zoom, turn = between(1, 1.9), between(-0.25, 0.25)
    rows = [zoom * between(0.75, 1.3), zoom * (turn + between(-0.2, 0.2)), between(-0.3, 0.3)]
    rows += [-zoom * turn, zoom, (zoom - 0.9) * between(-0.5, 0.5)]
    grid = functional.affine_grid(torch.cat(rows, 1).reshape(-1, 2, 3), list(ink.shape), align_corners=False)
    wobble = functional.interpolate(0.07 * torch.randn(len(ink), 2, 4, 4), SIDE, mode="bicubic")
    ink = functional.grid_sample(ink, grid + wobble.permute(0, 2, 3, 1), align_corners=False)
    ink = torch.sigmoid((ink - between(0.25, 0.8)) * between(6, 20))
    ink = ink / ink.amax((2, 3), keepdim=True)
    contrast = between(0.3, 1)
    shade = functional.interpolate(0.05 * torch.randn(len(ink), 1, 2, 2), SIDE, mode="bilinear")
    picture = (
        contrast * ink + (1 - contrast) * between(0, 1) + shade + between(0, 0.04) * torch.randn_like(ink)
    )
    return (2 * picture.clamp(0, 1) - 1) * between(-1, 1).sign()


def train(model: Digits, sets: list[tuple[Tensor, Tensor, int]], steps: int) -> None:
    """Each set is pictures, their labels, and how many of them go in a batch."""
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.02)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, steps)
    for _ in range(steps):
        picks = [(ink, labels, torch.randint(len(ink), (count,))) for ink, labels, count in sets]
        scores = model(distort(torch.cat([ink[at] for ink, _, at in picks])))
        loss = functional.cross_entropy(scores, torch.cat([labels[at] for _, labels, at in picks]))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    model.eval()


def draw_seven(path: Path) -> None:
    """A stroke of blue ink on paper, drawn large and then shrunk to smooth it."""
    canvas = Image.new("RGB", (512, 512), (248, 245, 236))
    stroke = [(138, 128), (205, 118), (290, 116), (372, 108), (338, 180), (292, 262), (254, 340), (228, 420)]
    ImageDraw.Draw(canvas).line(stroke, (28, 48, 120), 34, "curve")
    canvas.resize((128, 128), Image.Resampling.LANCZOS).save(path, optimize=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "-o", "--output-dir", type=Path, default=Path(__file__).resolve().parents[1] / "models"
    )
    parser.add_argument("--steps", type=int, default=1500)
    options = parser.parse_args()
    torch.manual_seed(0)
    torch.set_num_threads(1)
    model = Digits()
    ink, labels = handwritten()
    train(
        model,
        [(ink[:-HELD_OUT], labels[:-HELD_OUT], BATCH * 5 // 8), (*printed(), BATCH * 3 // 8)],
        options.steps,
    )
    right = model(distort(ink[-HELD_OUT:])).argmax(1) == labels[-HELD_OUT:]
    print(f"{int(right.sum())} of {HELD_OUT} held-out digits are right, distorted as in training")

    metadata = {
        "preprocess": {"channels": "grey", "mean": 0.5, "std": 0.5},
        "labels": ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"],
    }
    options.output_dir.mkdir(parents=True, exist_ok=True)
    picture = {"picture": torch.zeros(1, 1, SIDE, SIDE)}
    write_onnx(model, picture, ["scores"], metadata, options.output_dir / "digits.onnx")
    draw_seven(options.output_dir / "seven.png")


if __name__ == "__main__":
    main()
