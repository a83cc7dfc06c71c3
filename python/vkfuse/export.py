#!/usr/bin/env python3
"""Export a torchvision, timm or Hugging Face model to ONNX, with an input and PyTorch's answer.

MODEL is NAME[@SIZE][xBATCH]. NAME is a torchvision model (resnet50), a timm one (timm/resnet18.a1_in1k) or
a transformers one (facebook/dinov2-small). SIZE is an image's side, or a text's length in tokens.

Each model gives STEM.onnx, and STEM.VALUE.npy for each of its inputs and outputs.
"""

import argparse
import importlib
import json
import re
import sys
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn

# Some releases of the dynamo exporter's own optimizer write wrong files.
EXPORTERS = ("torchscript", "dynamo", "dynamo-unoptimized")
OPSET = 18
CALIBRATION_BATCH = 8


@dataclass(frozen=True)
class Spec:
    name: str
    size: int | None = None
    batch: int = 1

    @staticmethod
    def parse(text: str) -> "Spec":
        match = re.fullmatch(r"([^@]+?)(?:@([1-9]\d*))?(?:x([1-9]\d*))?", text)
        if not match:
            raise argparse.ArgumentTypeError(f"'{text}' is not NAME[@SIZE][xBATCH]")
        return Spec(match[1], int(match[2]) if match[2] else None, int(match[3] or 1))

    def __str__(self) -> str:
        return (
            self.name + (f"@{self.size}" if self.size else "") + (f"x{self.batch}" if self.batch > 1 else "")
        )

    @property
    def stem(self) -> str:
        return str(self).rpartition("/")[2]


Inputs = dict[str, Tensor]


@dataclass
class Model:
    module: nn.Module  # takes the inputs in order, and returns a tuple
    sample: Callable[[int], Inputs]  # random inputs of a given batch size
    metadata: dict[str, Any] = field(default_factory=dict)


class Tensors(nn.Module):
    """Gives any model positional inputs and a tuple of outputs, which both exporters take."""

    def __init__(self, model: nn.Module, keywords: tuple[str, ...] = (), keep: tuple[str, ...] = ()) -> None:
        super().__init__()
        self.model, self.keywords, self.keep = model, keywords, keep

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        result = (
            self.model(**dict(zip(self.keywords, inputs, strict=True)))
            if self.keywords
            else self.model(*inputs)
        )
        if isinstance(result, Mapping):
            return tuple(result[key] for key in self.keep if key in result)
        return (result[0],) if isinstance(result, tuple) else (result,)


def images(side: int) -> Callable[[int], Inputs]:
    return lambda batch: {"input": torch.randn(batch, 3, side, side)}


def preprocess(resize: int, crop: int, interpolation: str, mean: Any, std: Any) -> dict[str, Any]:
    return {
        "resize": resize,
        "crop": [crop, crop],
        "interpolation": "bicubic" if interpolation == "bicubic" else "bilinear",
        "mean": list(mean),
        "std": list(std),
        "channels": "rgb",
    }


def load_torchvision(spec: Spec, trained: bool) -> Model:
    from torchvision import models

    weights = models.get_model_weights(spec.name).DEFAULT
    recipe = weights.transforms()
    resize = recipe.resize_size[0]
    crop = getattr(recipe, "crop_size", [resize])[0]
    side = spec.size or crop
    options: dict[str, Any] = {"weights": weights if trained else None}
    if spec.name in models.list_models(models.segmentation):
        options["weights_backbone"] = None
    metadata: dict[str, Any] = {
        "preprocess": preprocess(
            side * resize // crop, side, recipe.interpolation.value, recipe.mean, recipe.std
        )
    }
    if trained:
        metadata["labels"] = weights.meta["categories"]
    return Model(Tensors(models.get_model(spec.name, **options), keep=("out",)), images(side), metadata)


def load_timm(spec: Spec, trained: bool) -> Model:
    import timm

    module = timm.create_model(spec.name.removeprefix("timm/"), pretrained=trained, exportable=True)
    recipe = timm.data.resolve_model_data_config(module)
    side = spec.size or recipe["input_size"][-1]
    resize = int(side / recipe["crop_pct"])
    metadata: dict[str, Any] = {
        "preprocess": preprocess(resize, side, recipe["interpolation"], recipe["mean"], recipe["std"])
    }
    if trained and (subset := timm.data.infer_imagenet_subset(module)):
        names = timm.data.ImageNetInfo(subset).label_descriptions()
        metadata["labels"] = [name.partition(",")[0] for name in names]
    return Model(Tensors(module), images(side), metadata)


def load_transformers(spec: Spec, trained: bool) -> Model:
    import transformers

    config = transformers.AutoConfig.from_pretrained(spec.name)
    maker = getattr(transformers, config.architectures[0])
    module = maker.from_pretrained(spec.name) if trained else maker(config)
    kind = module.main_input_name
    if kind != "pixel_values" and config.is_encoder_decoder:
        module = module.get_encoder()

    def sample(batch: int) -> Inputs:
        if kind == "pixel_values":
            return {kind: images(spec.size or 224)(batch)["input"]}
        if kind == "input_features":
            return {kind: torch.randn(batch, config.num_mel_bins, 2 * config.max_source_positions)}
        if kind == "input_values":
            return {kind: torch.randn(batch, spec.size or 16000)}
        length = spec.size or 32
        mask = (torch.arange(length) < length - length // 4).long().repeat(batch, 1)
        return {kind: torch.randint(config.vocab_size, (batch, length)), "attention_mask": mask}

    metadata: dict[str, Any] = {}
    if trained and config.architectures[0].endswith("Classification"):
        metadata["labels"] = [config.id2label[index] for index in range(config.num_labels)]
    keep = ("logits", "pred_boxes") if "For" in type(module).__name__ else ("last_hidden_state",)
    return Model(Tensors(module, tuple(sample(1)), keep), sample, metadata)


def load_own(spec: Spec) -> Model:
    """FILE.py/NAME, where the file's dictionary MAKERS has a function that gives a module and one input."""
    file, _, name = spec.name.rpartition("/")
    sys.path.append(str(Path(file).resolve().parent))
    module, example = importlib.import_module(Path(file).stem).MAKERS[name]()
    return Model(Tensors(module).eval(), lambda batch: {"input": torch.cat([example] * batch)})


def calibrate(model: Model) -> None:
    """An untrained model's output is almost zero, so any comparison would pass. This brings it to life."""
    model.module.requires_grad_(False)
    for parameter in model.module.parameters():
        if parameter.min() != parameter.max():
            continue
        if parameter.squeeze().dim() > 1:
            parameter.normal_(0, parameter[0].numel() ** -0.5)
        else:
            parameter.add_(0.1 * torch.randn_like(parameter))
    norms = [layer for layer in model.module.modules() if isinstance(layer, nn.modules.batchnorm._BatchNorm)]
    for norm in norms:
        norm.reset_running_stats()
        norm.momentum = None
        norm.train()
    if norms:
        model.module(*model.sample(CALIBRATION_BATCH).values())
    model.module.eval().requires_grad_(True)


def load(spec: Spec, trained: bool, seed: int = 0) -> Model:
    torch.manual_seed(seed)
    owner = spec.name.rpartition("/")[0]
    if owner.endswith(".py"):
        return load_own(spec)
    loader = {"": load_torchvision, "timm": load_timm}.get(owner, load_transformers)
    model = loader(spec, trained)
    model.module.eval()
    if not trained:
        calibrate(model)
    return model


def write_onnx(
    module: nn.Module,
    inputs: Inputs,
    output_names: list[str],
    metadata: dict[str, Any],
    path: Path,
    exporter: str = EXPORTERS[0],
) -> None:
    partial = path.with_suffix(".partial")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            module,
            tuple(inputs.values()),
            str(partial),
            input_names=list(inputs),
            output_names=output_names,
            opset_version=OPSET,
            dynamo=exporter != "torchscript",
            optimize=exporter == "dynamo",
            external_data=False,
            verbose=False,
        )
    # Concatenated protobuf messages merge, which spares reading the weights back.
    extra = onnx.ModelProto()
    onnx.helper.set_model_props(extra, {f"vkfuse.{key}": json.dumps(item) for key, item in metadata.items()})
    with partial.open("ab") as file:
        file.write(extra.SerializeToString())
    partial.replace(path)


def export(model: Model, batch: int, path: Path, exporter: str = EXPORTERS[0]) -> None:
    """Writes the .npy files first and the model last, so that a model on disk is a complete export."""
    inputs = model.sample(batch)
    with torch.no_grad():
        answers = model.module(*inputs.values())
    outputs = {f"output{index or ''}": answer for index, answer in enumerate(answers)}
    path.parent.mkdir(parents=True, exist_ok=True)
    for name, value in (inputs | outputs).items():
        np.save(path.with_suffix(f".{name}.npy"), value.contiguous().numpy())
    write_onnx(model.module, inputs, list(outputs), model.metadata, path, exporter)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("models", metavar="MODEL", nargs="+", type=Spec.parse)
    parser.add_argument("-o", "--output-dir", type=Path, default=Path())
    parser.add_argument("--exporter", choices=EXPORTERS, default=EXPORTERS[0])
    parser.add_argument(
        "--random", action="store_true", help="calibrated random weights; downloads no weights"
    )
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for spec in options.models:
        path = options.output_dir / f"{spec.stem}.onnx"
        export(load(spec, not options.random, options.seed), spec.batch, path, options.exporter)
        print(path, flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
