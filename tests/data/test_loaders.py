import io

import numpy as np
import pytest
import scipy.io.wavfile
from PIL import Image

from keras_lite import utils

GREY = (np.arange(24, dtype="uint8") * 10).reshape(4, 6)
TEXT = "Crème brûlée\nà gogo\n"


def load(folder, **options):
    options = dict(labels=None, image_size=(4, 6), shuffle=False, batch_size=None) | options
    return list(utils.image_dataset_from_directory(folder, **options))


@pytest.mark.parametrize(
    "name, image",
    [
        ("UPPER.PNG", Image.fromarray(GREY).convert("RGB")),
        ("grau ü 猫.png", Image.fromarray(GREY)),
        ("alpha.png", Image.fromarray(GREY).convert("RGBA")),
        ("grey alpha.png", Image.fromarray(GREY).convert("LA")),
        ("palette.gif", Image.fromarray(GREY)),
        ("deep.png", Image.fromarray(GREY.astype("uint16") * 257)),
        ("plain.bmp", Image.fromarray(GREY)),
        ("photo.JPG", Image.fromarray(GREY).convert("RGB")),
        ("grey.JPG", Image.fromarray(GREY)),
        ("print.JPG", Image.fromarray(GREY).convert("CMYK")),
    ],
)
def test_every_kind_of_image_gives_the_same_pixels(tmp_path, name, image):
    image.save(tmp_path / name, quality=100)
    expected, tolerance = np.dstack([GREY] * 3), 8 * name.endswith("JPG")  # JPEG is lossy
    np.testing.assert_allclose(load(tmp_path)[0], expected, atol=tolerance)
    np.testing.assert_allclose(
        load(tmp_path, color_mode="grayscale")[0][..., 0], GREY, atol=tolerance
    )
    np.testing.assert_allclose(
        utils.img_to_array(utils.load_img(tmp_path / name)), expected, atol=tolerance
    )


def test_litter_is_skipped_and_other_formats_are_reported(tmp_path):
    for name in ["cat/._a.png", "cat/.DS_Store", "cat/.old/a.png", "__MACOSX/b.png", ".git/c.png"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(b"litter")
    utils.save_img(tmp_path / "cat/a.png", GREY[..., None])
    (tmp_path / "cat/b.webp").touch()
    with pytest.warns(UserWarning, match="b.webp"):
        dataset = utils.image_dataset_from_directory(tmp_path)
    assert dataset.class_names == ["cat"] and dataset.file_paths == [str(tmp_path / "cat/a.png")]


def test_exif_rotation_is_optional(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 3  # upside down
    Image.fromarray(GREY).save(tmp_path / "a.png", exif=exif)
    assert (load(tmp_path)[0][..., 0] == GREY).all()
    assert (load(tmp_path, exif_transpose=True)[0][..., 0] == GREY[::-1, ::-1]).all()
    assert utils.load_img(tmp_path / "a.png", exif_transpose=True).getpixel((0, 0))[0] == 230


@pytest.mark.parametrize("kept", [0, 10, -30])
@pytest.mark.parametrize("name", ["broken.png", "broken.jpg"])
def test_a_corrupt_image_is_named(tmp_path, kept, name):
    Image.fromarray(GREY).save(path := tmp_path / name)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(ValueError, match=f"Cannot read .*{name}"):
        load(tmp_path)


@pytest.mark.parametrize("format", ["tf", "grain"])
def test_a_seeded_folder_has_a_new_order_each_epoch(tmp_path, format):
    for i in range(12):
        (tmp_path / f"{i}.txt").write_text(str(i))

    def two_epochs():
        dataset = utils.text_dataset_from_directory(tmp_path, None, seed=1, format=format)
        return [next(iter(dataset)).tolist() for _ in range(2)]

    first, second = two_epochs()
    assert first != second and sorted(first) == sorted(second) and two_epochs() == [first, second]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_text_files_give_the_clean_text(tmp_path, encoding, newline):
    (tmp_path / "a.TXT").write_text(TEXT, encoding, newline=newline)
    assert list(utils.text_dataset_from_directory(tmp_path, None, batch_size=None)) == [TEXT]


@pytest.mark.parametrize("encoding, text", [("cp1252", TEXT), ("utf-16-le", "plain")])
def test_an_unmarked_encoding_is_named_and_can_be_given(tmp_path, encoding, text):
    (tmp_path / "old.txt").write_text(text, encoding)
    with pytest.raises(ValueError, match="old.txt .*`encoding`"):
        list(utils.text_dataset_from_directory(tmp_path, None))
    dataset = utils.text_dataset_from_directory(tmp_path, None, encoding=encoding)
    assert next(iter(dataset)).tolist() == [text]


def test_sounds_of_any_depth_are_scaled_and_resampled(tmp_path):
    wave = np.sin(np.arange(400) / 20) / 2
    kinds = {"uint8": wave * 128 + 128, "int32": wave * 2**31, "float32": wave}
    for dtype, samples in kinds.items():
        scipy.io.wavfile.write(tmp_path / f"{dtype}.wav", 8000, samples.astype(dtype))
    (clips,) = utils.audio_dataset_from_directory(tmp_path, None, sampling_rate=4000, ragged=True)
    assert len(clips) == 3
    for clip in clips:
        np.testing.assert_allclose(clip[20:-20, 0], wave[::2][20:-20], atol=0.01)
    (tmp_path / "bad.wav").write_text("no sound")
    with pytest.raises(ValueError, match="bad.wav"):
        list(utils.audio_dataset_from_directory(tmp_path, None))


@pytest.mark.parametrize(
    "options, message",
    [
        (dict(validation_split=0.5, subset="both"), "Pass a `seed`"),
        (dict(validation_split=0.5, seed=1), "together with subset"),
        (dict(validation_split=0.1, seed=1, subset="both"), "No file is left for validation"),
        (dict(class_names=["b"]), r"has \['b'\]"),
        (dict(labels=[0, 1]), "2 entries, but .* holds 1"),
        (dict(label_mode="binary"), "two classes, not 1"),
    ],
)
def test_bad_options_are_named(tmp_path, options, message):
    (tmp_path / "a").mkdir()
    (tmp_path / "a/1.txt").write_text("one")
    with pytest.raises(ValueError, match=message):
        utils.text_dataset_from_directory(tmp_path, **options)


@pytest.mark.parametrize("label", [-1, 3, 1.7])
def test_to_categorical_refuses_a_label_that_is_no_class(label):
    with pytest.raises(ValueError, match=f"label {label} is not"):
        utils.to_categorical([label], 3)


def wav(samples, rate=8000):
    scipy.io.wavfile.write(file := io.BytesIO(), rate, samples)
    return file.getvalue()


def sounds(folder, **options):
    return list(utils.audio_dataset_from_directory(folder, None, shuffle=False, **options))[0]


TONE = np.arange(-50, 50, dtype="int16") * 300
WAV = wav(TONE)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "data",
    [
        WAV[:40] + bytes(4) + WAV[44:],
        WAV[:4] + bytes(4) + WAV[8:],
        WAV[:4] + b"\xff" * 4 + WAV[8:40] + b"\xff" * 4 + WAV[44:] + b"\x01",
        WAV[:36] + b"bext\x03\0\0\0abc\0" + WAV[36:] + b"LIST\x02\0\0\0ab",
    ],
    ids=["no data size", "no total size", "streamed", "other chunks"],
)
def test_a_sound_with_an_unfinished_header_is_read_whole(tmp_path, data):
    (tmp_path / "a.wav").write_bytes(data)
    np.testing.assert_array_equal(sounds(tmp_path)[0, :, 0], TONE / 2**15)


@pytest.mark.parametrize(
    "data",
    [WAV[:-20], WAV[:44], WAV[:30], wav(TONE[:0]), b"", wav(np.full(4, np.nan, "float32"))],
    ids=["cut short", "header", "half a header", "no samples", "empty", "nan"],
)
def test_a_damaged_sound_is_named(tmp_path, data):
    (tmp_path / "odd.wav").write_bytes(data)
    with pytest.raises(ValueError, match="odd.wav"):
        sounds(tmp_path)


def test_sounds_that_differ_are_named_and_mono_fills_every_channel(tmp_path):
    (tmp_path / "a.wav").write_bytes(wav(np.c_[TONE, -TONE]))
    (tmp_path / "b.wav").write_bytes(wav(TONE, 4000))
    with pytest.warns(match="rates.*b.wav"), pytest.warns(match="channels.*b.wav"):
        np.testing.assert_array_equal(sounds(tmp_path)[1], np.c_[TONE, TONE] / 2**15)


@pytest.mark.parametrize("name", ["cat/b.jfif", "cat/b.avif", "cat/IMG_0001", "loose.png"])
def test_no_picture_is_skipped_without_a_word(tmp_path, name):
    (tmp_path / "cat").mkdir()
    for path in ["cat/a.png", name]:
        Image.fromarray(GREY).save(tmp_path / path, "png")
    (tmp_path / "cat/labels.csv").touch()
    with pytest.warns(match=f"Skipped 1 files such as .*{name}"):
        assert len(load(tmp_path, labels="inferred")) == 1


@pytest.mark.parametrize("kind", ["png", "jpeg", "gif", "bmp"])
def test_a_damaged_picture_is_read_or_named(tmp_path, kind):
    rng, path = np.random.default_rng(0), tmp_path / f"odd.{kind}"
    Image.fromarray(rng.integers(0, 255, (16, 16, 3), "uint8")).save(path)
    whole = path.read_bytes()
    for end in [0, 10, len(whole) // 2, len(whole) - 40]:
        path.write_bytes(whole[:end])
        with pytest.raises(ValueError, match=path.name):
            load(tmp_path)
    for at in rng.integers(0, 200, 25):
        path.write_bytes(whole[:at] + b"\x07" + whole[at + 1 :])
        try:
            assert load(tmp_path)[0].shape == (4, 6, 3)
        except ValueError as error:
            assert path.name in str(error)


@pytest.mark.parametrize("rate", [0, 22050.5])
def test_a_bad_sampling_rate_is_refused_before_any_file_is_read(tmp_path, rate):
    with pytest.raises(ValueError, match=f"`sampling_rate` is {rate}"):
        utils.audio_dataset_from_directory(tmp_path, sampling_rate=rate)
