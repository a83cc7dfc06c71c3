"""Pictures in and out, against Pillow, which torchvision's transforms call."""

import json

import numpy as np
import pytest
from onnx import helper
from onnx_models import build, call, normal, refusal, run, save
from PIL import Image, ImageOps

MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


def photo(width=97, height=61):
    """Gradients with noise, which shows a missing antialias, and a shift by one pixel."""
    y, x = np.mgrid[:height, :width]
    smooth = np.stack([x / width, y / height, (x + y) % 40 / 40], -1)
    return Image.fromarray((np.clip(smooth + 0.2 * normal(height, width, 3), 0, 1) * 255).astype(np.uint8))


def identity(folder, shape, preprocess=None):
    model = build("y = Identity(x)", {"x": shape})
    if preprocess:
        helper.set_model_props(model, {"vkfuse.preprocess": json.dumps(preprocess)})
    return save(model, folder)


def tensor_of(picture, shape, preprocess=None):
    return run(identity(picture.parent, shape, preprocess), {}, "--device", "cpu", "--input", picture)[0]["y"]


def planes(image):
    return np.atleast_3d(image).transpose(2, 0, 1)[None] / 255


@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic"])
@pytest.mark.parametrize(("size", "resize"), [((97, 61), 27), ((61, 99), 25), ((20, 15), 41)])
def test_resize_crop_and_normalize(interpolation, size, resize, tmp_path):
    image = photo(*size)
    image.save(tmp_path / "p.png")
    width, height = (resize * side // min(size) for side in size)
    left, top = round((width - 24) / 2), round((height - 20) / 2)
    resized = image.resize((width, height), Image.Resampling[interpolation.upper()])
    want = planes(resized.crop((left, top, left + 24, top + 20)))
    settings = {"resize": resize, "crop": [20, 24], "interpolation": interpolation, "mean": MEAN, "std": STD}
    got = tensor_of(tmp_path / "p.png", [1, 3, 20, 24], settings)
    restored = got * np.reshape(STD, (3, 1, 1)) + np.reshape(MEAN, (3, 1, 1))
    np.testing.assert_allclose(restored, want, atol=1e-6)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["p.JPG", "p.png"])
def test_exif_orientation(orientation, name, tmp_path):
    exif = Image.Exif()
    exif.endian = "<>"[orientation % 2]
    exif[0x0112] = orientation
    photo().save(tmp_path / name, exif=exif, subsampling=0)
    want = planes(ImageOps.exif_transpose(Image.open(tmp_path / name)))
    np.testing.assert_allclose(tensor_of(tmp_path / name, [1, 3, "h", "w"]), want, atol=3.1 / 255)


@pytest.mark.parametrize(
    ("mode", "name"),
    [
        ("L", "p.png"),
        ("LA", "p.png"),
        ("RGBA", "p.png"),
        ("P", "p.png"),
        ("1", "p.png"),
        ("RGB", "p.bmp"),
        ("L", "p.bmp"),
        ("CMYK", "p.jpg"),
    ],
)
def test_pixel_formats(mode, name, tmp_path):
    photo().convert(mode).save(tmp_path / name)
    for target, channels in {"RGB": 3, "L": 1}.items():
        want = planes(Image.open(tmp_path / name).convert(target))
        np.testing.assert_allclose(tensor_of(tmp_path / name, [1, channels, 61, 97]), want, atol=2 / 255)


def test_sixteen_bits_keep_their_precision(tmp_path):
    pixels = np.arange(0, 65535, 1873, dtype=np.uint16).reshape(5, 7)
    Image.fromarray(pixels).save(tmp_path / "p.png")
    np.testing.assert_allclose(tensor_of(tmp_path / "p.png", [5, 7]), pixels / 65535, atol=1e-7)


def test_bytes_with_channels_last_and_reversed(tmp_path):
    photo().save(tmp_path / "p.png")
    got = tensor_of(tmp_path / "p.png", np.zeros((1, 61, 97, 3), np.uint8), {"channels": "bgr"})
    np.testing.assert_array_equal(got, np.asarray(photo())[None, :, :, ::-1], strict=True)


@pytest.mark.parametrize("name", ["p.png", "p.jpg", "p.bmp"])
def test_a_truncated_picture_is_refused(name, tmp_path):
    photo().save(tmp_path / name)
    whole = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(whole[: len(whole) // 2])
    assert "truncated" in refusal(identity(tmp_path, [1, 3, 8, 8]), "--input", tmp_path / name)


@pytest.mark.parametrize(
    ("shape", "preprocess", "cause"),
    [
        ([1, 784], None, "no picture"),
        ([1, 16, 8, 8], None, "no picture"),
        ([4, 3, 8, 8], None, "a batch of 4"),
        ([1, 3, 8, 8], {"crop": [4, 4]}, "not the size of the input"),
        ([1, 3, 8, 8], {"std": [0]}, "not positive"),
        ([1, 1, 8, 8], {"mean": MEAN}, "the mean has 3 values"),
    ],
)
def test_unfit_settings_are_refused(shape, preprocess, cause, tmp_path):
    photo().save(tmp_path / "p.png")
    assert cause in refusal(identity(tmp_path, shape, preprocess), "--input", tmp_path / "p.png")


def drawn(folder, tensor):
    np.save(folder / "x.npy", tensor)
    call(
        "run",
        identity(folder, tensor),
        "--device",
        "cpu",
        "--input",
        folder / "x.npy",
        "--png",
        "--output-dir",
        folder,
    )
    return np.asarray(Image.open(folder / "y.png"))


def test_a_picture_and_a_mask_are_drawn(tmp_path):
    np.testing.assert_array_equal(drawn(tmp_path, planes(photo()).astype(np.float32)), photo())
    scores = normal(1, 5, 6, 7)
    colours = np.array([[0, 0, 0], [128, 0, 0], [0, 128, 0], [128, 128, 0], [0, 0, 128]])
    for tensor in (scores, scores.argmax(1)):
        np.testing.assert_array_equal(drawn(tmp_path, tensor), colours[scores[0].argmax(0)])
