#!/usr/bin/env python3
"""Classify photographs with a trained model, in vkfuse and in PyTorch, and compare.

MODEL is a classifier, as for export_model.py. Without PHOTO, scikit-image's and scikit-learn's samples are
used, one of them stored sideways with an EXIF orientation. The status is 1 if a top class differs, or if
vkfuse's preprocessed tensor is more than 2% from torchvision's.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from typing import Any

import export_model
import numpy as np
import torch
from harness import DEFAULT_BINARY, markdown_table, relative_error, run_vkfuse
from PIL import ExifTags, Image, ImageOps
from torchvision import transforms

MOST_INPUT_ERROR = 0.02
TOP = 5


def samples(folder: Path) -> list[Path]:
    import skimage.data
    import sklearn.datasets

    bundled = Path(skimage.data.__file__).parent
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    sideways = folder / "coffee_sideways.jpg"
    Image.open(bundled / "coffee.png").transpose(Image.Transpose.ROTATE_90).save(
        sideways, quality=92, exif=exif
    )
    others = map(Path, sklearn.datasets.load_sample_images().filenames)
    return [bundled / "chelsea.png", bundled / "rocket.jpg", sideways, *others]


def preprocessed(photo: Path, recipe: dict[str, Any]) -> torch.Tensor:
    steps = [
        transforms.Resize(recipe["resize"], transforms.InterpolationMode(recipe["interpolation"])),
        transforms.CenterCrop(recipe["crop"]),
        transforms.ToTensor(),
        transforms.Normalize(recipe["mean"], recipe["std"]),
    ]
    upright = ImageOps.exif_transpose(Image.open(photo)).convert("RGB")
    return transforms.Compose(steps)(upright)[None]


def best(scores: Any) -> list[int]:
    return [int(index) for index in np.argsort(-scores[0])[:TOP]]


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", metavar="MODEL", type=export_model.Spec.parse)
    parser.add_argument("photos", metavar="PHOTO", nargs="*", type=Path)
    parser.add_argument("--vkfuse", type=Path, default=DEFAULT_BINARY)
    options = parser.parse_args()
    model = export_model.load(options.model, trained=True)
    rows, passed = [], True
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "model.onnx"
        export_model.export(model, 1, path)
        for photo in options.photos or samples(Path(scratch)):
            tensor = preprocessed(photo, model.metadata["preprocess"])
            want = best(model.module(tensor)[0].detach().numpy())
            _, seen = run_vkfuse(
                options.vkfuse, path, {"input": photo}, ["--cut-at", "input", "--device", "cpu"]
            )
            error = relative_error(seen, [tensor.numpy()])
            row = {
                "photograph": photo.name,
                "PyTorch": model.metadata["labels"][want[0]],
                "input error": f"{error:.2%}",
            }
            passed &= error <= MOST_INPUT_ERROR
            for precision in ("fp32", "fp16"):
                got = best(
                    run_vkfuse(options.vkfuse, path, {"input": photo}, ["--precision", precision])[1][0]
                )
                row[f"same rank, {precision}"] = (
                    f"{sum(a == b for a, b in zip(got, want, strict=True))} of {TOP}"
                )
                passed &= got[0] == want[0]
            rows.append(row)
    print(markdown_table(rows))
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
