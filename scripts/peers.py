"""The engines that the benchmark compares vkfuse with. Each gives a median time in ms and its outputs.

Each peer first does its slow preparation, which may share the machine, then calls `wait_for_turn`, and only
then runs on the GPU. So cuDNN and Triton choose their kernels on an idle device.
"""

import copy
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from harness import Arrays, relative_error
from torch import Tensor, nn

DEVICE = "cuda"
WARMUP = 20
# The options that each of ncnn's runs turns off.
NCNN_SETTINGS = (
    (),
    ("fp16_arithmetic",),
    ("winograd_convolution",),
    ("fp16_arithmetic", "fp16_storage", "fp16_packed"),
)
Timed = tuple[float, Arrays]


def to_arrays(tensors: tuple[Tensor, ...]) -> Arrays:
    return [tensor.float().cpu().numpy() for tensor in tensors]


def fold_batch_norms(module: nn.Module, inputs: list[Tensor]) -> nn.Module:
    """A copy with each batch norm folded into the convolution that feeds it, found by running the model."""
    folded = copy.deepcopy(module)
    results: list[tuple[Tensor, nn.Conv2d]] = []
    feeders: dict[nn.Module, nn.Conv2d] = {}

    def observe(layer: nn.Module, arguments: tuple[Any, ...], result: Any) -> None:
        if isinstance(layer, nn.Conv2d):
            results.append((result, layer))
        elif isinstance(layer, nn.BatchNorm2d):
            feeders.update((layer, conv) for value, conv in results if value is arguments[0])

    sample = [value[:1] for value in inputs]
    with nn.modules.module.register_module_forward_hook(observe):
        before = to_arrays(folded(*sample))
    for name, layer in list(folded.named_modules()):
        if conv := feeders.get(layer):
            fused = nn.utils.fuse_conv_bn_eval(conv, layer)
            conv.weight, conv.bias = fused.weight, fused.bias
            # timm's batch norms hold their activation.
            folded.set_submodule(name, getattr(layer, "act", nn.Identity()))
    if not relative_error(to_arrays(folded(*sample)), before) < 1e-3:
        raise RuntimeError("folding its batch norms changes the answer")
    return folded


def to_half(module: nn.Module, inputs: list[Tensor]) -> tuple[nn.Module, list[Tensor]]:
    """Folded, on the GPU, in fp16 and channels-last."""

    def convert(value: Tensor) -> Tensor:
        value = value.to(DEVICE, torch.half if value.is_floating_point() else value.dtype)
        return value.contiguous(memory_format=torch.channels_last) if value.dim() == 4 else value

    return fold_batch_norms(module, inputs)._apply(convert), [convert(value) for value in inputs]


def time_graph(function: Callable[..., tuple[Tensor, ...]], inputs: list[Tensor], repeat: int) -> Timed:
    """Replays are queued back to back, so that the events see no launch latency."""
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            function(*inputs)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        outputs = function(*inputs)
    events = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(WARMUP + repeat)]
    for start, end in events:
        start.record()
        graph.replay()
        end.record()
    torch.cuda.synchronize()
    return statistics.median(start.elapsed_time(end) for start, end in events[WARMUP:]), to_arrays(outputs)


def cudnn(module: nn.Module, inputs: list[Tensor], repeat: int, wait_for_turn: Callable[[], None]) -> Timed:
    torch.backends.cudnn.benchmark = True
    module, inputs = to_half(module, inputs)
    wait_for_turn()
    return time_graph(module, inputs, repeat)


def fp32(module: nn.Module, inputs: list[Tensor], repeat: int, wait_for_turn: Callable[[], None]) -> Timed:
    torch.backends.cudnn.benchmark = True
    module, inputs = fold_batch_norms(module, inputs).to(DEVICE), [value.to(DEVICE) for value in inputs]
    wait_for_turn()
    return time_graph(module, inputs, repeat)


def compiled(
    module: nn.Module, inputs: list[Tensor], repeat: int, wait_for_turn: Callable[[], None]
) -> Timed:
    from torch._inductor import config
    from torch._inductor.compile_fx import compile_fx

    def inductor_then_wait(graph: Any, examples: Any) -> Any:
        function = compile_fx(graph, examples)
        wait_for_turn()
        return function

    torch.backends.cudnn.benchmark = True
    config.freezing = True
    module, inputs = to_half(module, inputs)
    function = torch.compile(module, backend=inductor_then_wait)
    function(*inputs)
    return time_graph(function, inputs, repeat)


def convert_for_ncnn(module: nn.Module, inputs: list[Tensor], folder: Path) -> None:
    import pnnx

    if len(inputs) != 1 or len(inputs[0]) != 1:
        raise RuntimeError("ncnn runs one input at batch 1")
    if not (folder / "model.ncnn.bin").exists():
        folder.mkdir(parents=True, exist_ok=True)
        torch.jit.trace(module, inputs, check_trace=False).save(folder / "model.pt")
        shape = ",".join(map(str, inputs[0].shape))
        command = [pnnx.EXEC_PATH, "model.pt", f"inputshape=[{shape}]"]
        subprocess.run(command, cwd=folder, capture_output=True, check=True)


def load_ncnn(folder: Path, turned_off: tuple[str, ...]) -> Any:
    import ncnn

    net = ncnn.Net()
    net.opt.use_vulkan_compute = True
    for name in turned_off:
        setattr(net.opt, f"use_{name}", False)
    if net.load_param(str(folder / "model.ncnn.param")) or net.load_model(str(folder / "model.ncnn.bin")):
        raise RuntimeError("ncnn cannot load the converted model")
    if not net.opt.use_vulkan_compute:
        raise RuntimeError("ncnn finds no Vulkan device")
    return net


def time_ncnn(net: Any, image: Tensor, repeat: int) -> Timed:
    import ncnn

    pixels = ncnn.Mat(image.numpy()).clone()
    times = []
    for _ in range(WARMUP + repeat):
        start = time.perf_counter()
        with net.create_extractor() as extractor:
            extractor.input("in0", pixels)
            status, result = extractor.extract("out0")
        times.append(1000 * (time.perf_counter() - start))
        if status:
            raise RuntimeError(f"ncnn fails with status {status}")
    answer = np.array(result)
    net.clear()
    return statistics.median(times[WARMUP:]), [answer]


def ncnn_vulkan(
    folder: Path, module: nn.Module, inputs: list[Tensor], repeat: int, wait_for_turn: Callable[[], None]
) -> Timed:
    """Host to host, and the best of its precision and kernel settings."""
    convert_for_ncnn(module, inputs, folder)
    nets = [load_ncnn(folder, off) for off in NCNN_SETTINGS]
    wait_for_turn()
    runs = [time_ncnn(net, inputs[0][0], min(repeat, 50)) for net in nets]
    return min(runs, key=lambda run: run[0])
