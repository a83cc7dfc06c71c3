"""Pictures in and out, against Pillow, which torchvision's transforms call."""

import json
import struct
import subprocess
import zlib
from io import BytesIO

import numpy as np
import pillow_heif
import pytest
from onnx import helper
from onnx_models import VKFUSE, build, call, normal, refusal, run, save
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


def tensor_of(picture, shape, preprocess=None, *flags):
    return run(
        identity(picture.parent, shape, preprocess), {}, "--device", "cpu", "--input", picture, *flags
    )[0]["y"]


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
@pytest.mark.parametrize("name", ["p.JPG", "p.png", "p.webp", "p.tif"])
def test_exif_orientation(orientation, name, tmp_path):
    exif = Image.Exif()
    exif.endian = "<>"[orientation % 2]
    exif[0x0112] = orientation
    photo().save(tmp_path / name, exif=exif)
    upright = ImageOps.exif_transpose(Image.open(BytesIO((tmp_path / name).read_bytes())))
    np.testing.assert_allclose(tensor_of(tmp_path / name, [1, 3, "h", "w"]), planes(upright), atol=1e-6)
    want = planes(upright.resize((23, 30), Image.Resampling.BILINEAR))
    np.testing.assert_allclose(tensor_of(tmp_path / name, [1, 3, 30, 23]), want, atol=1e-6)


def in_mode(mode):
    image = photo()
    image.putalpha(photo().getchannel(0).point(lambda level: level // 64 * 85 + level % 2))
    if mode == "PA":
        return Image.merge("LA", (image.convert("L"), image.getchannel("A"))).convert("PA")
    return image.convert(mode) if mode in ("LA", "RGBA") else photo().convert(mode)


def on_ground(image, colour="white"):
    if not image.has_transparency_data:
        return image.convert("RGB")
    ground = Image.new("RGB", image.size, colour)
    ground.paste(image.convert("RGBA"), mask=image.convert("RGBA"))
    return ground


TIFF_MODES = ("1", "L", "LA", "P", "PA", "I", "F", "RGB", "RGBA", "RGBX", "CMYK", "YCbCr", "LAB")
FORMS = [
    *(("p.png", mode, {}) for mode in ("1", "L", "LA", "P", "RGB", "RGBA")),
    ("p.png", "P", {"transparency": 3, "bits": 4}),
    *(("p.jpg", mode, {}) for mode in ("1", "L", "RGB", "CMYK", "YCbCr")),
    ("p.jpg", "RGB", {"progressive": True, "subsampling": 1}),
    ("p.jpg", "RGB", {"keep_rgb": True}),
    *(("p.bmp", mode, {}) for mode in ("1", "L", "P", "RGB", "RGBA")),
    *(("p.webp", mode, {"lossless": exact}) for mode in ("RGB", "RGBA") for exact in (False, True)),
    *(("p.gif", mode, {}) for mode in ("1", "L", "P", "RGBA")),
    ("p.gif", "P", {"interlace": False, "transparency": 7}),
    *(("p.tif", mode, {"compression": "tiff_lzw", "strip_size": 999}) for mode in TIFF_MODES),
    *(("p.tif", mode, {"compression": "jpeg"}) for mode in ("L", "RGB", "YCbCr")),
    ("p.tif", "1", {"compression": "group4"}),
    ("p.tif", "RGB", {"big_tiff": True}),
]


@pytest.mark.parametrize(("name", "mode", "options"), FORMS, ids=str)
def test_each_form_gives_pillows_pixels(name, mode, options, tmp_path):
    in_mode(mode).save(tmp_path / name, **options)
    want = on_ground(Image.open(tmp_path / name))
    for channels, image in {3: want, 1: want.convert("L")}.items():
        got = tensor_of(tmp_path / name, [1, channels, 61, 97])
        np.testing.assert_allclose(got, planes(image), atol=0.01 / 255)


def test_cmyk_without_adobes_marker(tmp_path):
    photo().convert("CMYK").save(tmp_path / "p.jpg")
    whole = (tmp_path / "p.jpg").read_bytes()
    at = whole.index(b"\xff\xee\x00\x0eAdobe")
    want = planes(Image.open(tmp_path / "p.jpg").convert("RGB"))
    (tmp_path / "p.jpg").write_bytes(whole[:at] + whole[at + 16 :])
    np.testing.assert_allclose(tensor_of(tmp_path / "p.jpg", [1, 3, 61, 97]), want, atol=1e-6)


@pytest.mark.parametrize(
    ("header", "palette", "pixels"),
    [
        (struct.pack("<IHHHH", 12, 3, 2, 1, 1), b"\0\0\xff\xff\0\0", b"\xa0\0\0\0\x40\0\0\0"),  # OS/2
        (
            struct.pack("<IiiHHI12xI4x", 40, 3, 2, 1, 8, 1, 2),
            b"\0\0\xff\0\xff\0\0\0",
            b"\0\3\1\0\1\0\0\0\1\0\1\1\1\0\0\1",
        ),
    ],
    ids=["os2", "runs"],
)
def test_old_bitmaps(header, palette, pixels, tmp_path):
    start = 14 + len(header + palette)
    (tmp_path / "p.bmp").write_bytes(struct.pack("<2sI4xI", b"BM", 0, start) + header + palette + pixels)
    red, blue = [255, 0, 0], [0, 0, 255]
    want = planes(np.array([[red, blue, red], [blue, red, blue]]))
    np.testing.assert_array_equal(tensor_of(tmp_path / "p.bmp", [1, 3, 2, 3]), want)


@pytest.mark.parametrize("name", ["p.heic", "p.avif"])
def test_a_phones_picture_is_upright(name, tmp_path):
    pillow_heif.register_heif_opener()
    exif = Image.Exif()
    exif[0x0112] = 6
    smooth = photo(12, 8).resize((96, 64), Image.Resampling.BICUBIC)
    smooth.save(tmp_path / name, exif=exif.tobytes(), quality=95, chroma=444, subsampling="4:4:4")
    want = planes(ImageOps.exif_transpose(Image.open(tmp_path / name)))
    np.testing.assert_allclose(tensor_of(tmp_path / name, [1, 3, "h", "w"]), want, atol=2.01 / 255)


@pytest.mark.parametrize("name", ["p.gif", "p.webp", "p.tif"])
def test_later_pages_are_not_lost_in_silence(name, tmp_path):
    photo().save(tmp_path / name, save_all=True, append_images=[photo().rotate(180)])
    np.testing.assert_allclose(
        tensor_of(tmp_path / name, [1, 3, 61, 97]), planes(on_ground(Image.open(tmp_path / name))), atol=1e-6
    )
    words = [VKFUSE, "run", tmp_path / "model.onnx", "--device", "cpu", "--input", tmp_path / name, "--quiet"]
    assert "only its first page" in subprocess.run(words, capture_output=True, text=True).stderr


def test_what_is_transparent_shows_the_background(tmp_path):
    image = in_mode("RGBA")
    image.save(tmp_path / "p.png")
    for colour in ("black", "#20a0ff"):
        got = tensor_of(tmp_path / "p.png", [1, 3, 61, 97], None, "--background", colour)
        np.testing.assert_allclose(got, planes(on_ground(image, colour)), atol=1e-6)
    want = planes(image.resize((40, 30), Image.Resampling.BILINEAR))
    np.testing.assert_allclose(tensor_of(tmp_path / "p.png", [1, 4, 30, 40]), want, atol=1e-6)


@pytest.mark.parametrize(
    ("shape", "flags", "resized", "offset", "size"),
    [
        ([64, 64], "", [64, 64], [0, 0], [64, 64]),
        ([64, 64], "--fit letterbox", [64, 40], [0, 12], [64, 64]),
        ([30, 64], "--fit letterbox", [48, 30], [8, 0], [64, 30]),
        ([64, 64], "--fit crop", [101, 64], [-18, 0], [64, 64]),
        (["h", "w"], "--multiple-of 32", [96, 64], [0, 0], [96, 64]),
        (["h", "w"], "--multiple-of 32 --fit letterbox", [97, 61], [15, 1], [128, 64]),
        (["h", "w"], "--multiple-of 32 --fit crop", [97, 61], [0, -14], [96, 32]),
        (["h", "w"], "--crop 50 --fit letterbox", [50, 31], [0, 9], [50, 50]),
        ([48, "w"], "--multiple-of 8", [80, 48], [0, 0], [80, 48]),
    ],
)
def test_the_report_maps_the_picture_to_the_input(shape, flags, resized, offset, size, tmp_path):
    photo().save(tmp_path / "p.png")
    got, report = run(
        identity(tmp_path, [1, 3, *shape]),
        {},
        "--device",
        "cpu",
        "--input",
        tmp_path / "p.png",
        *flags.split(),
    )
    assert report["picture"] == {
        "size": [97, 61],
        "scale": [resized[0] / 97, resized[1] / 61],
        "offset": offset,
    }
    want = Image.new("RGB", size, (114, 114, 114))
    want.paste(photo().resize(resized, Image.Resampling.BILINEAR), offset)
    np.testing.assert_allclose(got["y"], planes(want), atol=1e-6)


@pytest.mark.parametrize(("side", "shorter"), [(224, 256), (384, 438), (28, 32)])
def test_a_preset_suits_the_models_size_and_channels(side, shorter, tmp_path):
    photo().save(tmp_path / "p.png")
    shape = [1, 3, side, side]
    want = tensor_of(tmp_path / "p.png", shape, {"resize": shorter, "mean": MEAN, "std": STD})
    np.testing.assert_array_equal(tensor_of(tmp_path / "p.png", shape, None, "--preset", "imagenet"), want)
    got = tensor_of(tmp_path / "p.png", shape, {"channels": "bgr", "std": 0.1}, "--preset", "imagenet")
    np.testing.assert_array_equal(got, want[:, ::-1])


def test_picture_flags_need_a_picture(tmp_path):
    np.save(tmp_path / "x.npy", normal(1, 3, 4, 4))
    for inputs in ((), ("--input", tmp_path / "x.npy")):
        assert "only to a picture" in refusal(identity(tmp_path, [1, 3, 4, 4]), "--preset", "unit", *inputs)


@pytest.mark.parametrize("name", ["p.png", "p.tif"])
def test_sixteen_bits_keep_their_precision(name, tmp_path):
    pixels = np.arange(0, 65535, 1873, dtype=np.uint16).reshape(5, 7)
    Image.fromarray(pixels).save(tmp_path / name)
    np.testing.assert_allclose(tensor_of(tmp_path / name, [5, 7]), pixels / 65535, atol=1e-7)


def test_bytes_with_channels_last_and_reversed(tmp_path):
    photo().save(tmp_path / "p.png")
    got = tensor_of(tmp_path / "p.png", np.zeros((1, 61, 97, 3), np.uint8), {"channels": "bgr"})
    np.testing.assert_array_equal(got, np.asarray(photo())[None, :, :, ::-1], strict=True)


@pytest.mark.parametrize("name", ["p.png", "p.jpg", "p.bmp", "p.gif", "p.webp", "p.tif", "p.heic"])
@pytest.mark.parametrize("share", [0.01, 0.5, 0.95])
def test_a_truncated_picture_is_refused(name, share, tmp_path):
    pillow_heif.register_heif_opener()
    photo().save(tmp_path / name)
    whole = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(whole[: max(int(len(whole) * share), 20)])
    assert "truncated" in refusal(identity(tmp_path, [1, 3, 8, 8]), "--input", tmp_path / name)


def test_a_damaged_picture_is_refused(tmp_path):
    model = identity(tmp_path, [1, 3, 8, 8])
    photo().save(tmp_path / "p.jpg")
    photo().save(tmp_path / "p.png", compress_level=0)
    jpeg, png = (tmp_path / "p.jpg").read_bytes(), (tmp_path / "p.png").read_bytes()
    flipped = png[:999] + bytes([png[999] ^ 1]) + png[1000:]
    start, end = png.index(b"IDAT"), png.index(b"IEND") - 8
    mended = flipped[:end] + struct.pack(">I", zlib.crc32(flipped[start:end])) + png[end + 4 :]
    for content in (jpeg[:1500] + b"\xff\xd9", flipped, mended):
        (tmp_path / "bad.png").write_bytes(content)
        assert "damaged" in refusal(model, "--input", tmp_path / "bad.png")


def test_floats_of_an_unknown_range_are_refused(tmp_path):
    Image.fromarray(np.linspace(0, 1, 64, dtype=np.float32).reshape(8, 8)).save(tmp_path / "p.tif")
    assert "not levels from 0 to 255" in refusal(identity(tmp_path, [8, 8]), "--input", tmp_path / "p.tif")


@pytest.mark.parametrize(
    ("shape", "preprocess", "cause"),
    [
        ([1, 784], None, "no picture"),
        ([1, 16, 8, 8], None, "no picture"),
        ([4, 3, 8, 8], None, "a batch of 4"),
        ([1, 3, 8, 8], {"crop": [4, 4]}, "not the size of the input"),
        ([1, 3, 8, 8], {"std": [0]}, "not positive"),
        ([1, 3, 8, 8], {"mean": [123.7, 116.3, 103.5]}, "for pixels from 0 to 255"),
        ([1, 3, 8, 8], {"std": 255}, "for pixels from 0 to 255"),
        ([1, 3, 8, 8], {"maen": 1}, "did you mean 'mean'?"),
        ([1, 3, 8, 8], {"background": "300,0,0"}, "not a colour"),
        ([1, 3, 8, 8], {"fit": "letterbox", "resize": 9}, "leave one out"),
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
