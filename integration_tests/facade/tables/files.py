"""tf.io and tf.audio: files, pictures, sounds and CSV."""

import gzip
import io
import pathlib

import numpy as np
import tensorflow as tf
from helpers import close, floats, integers, raises
from PIL import Image

pixels = np.asarray(Image.fromarray(integers(4, 5, 4, below=256).astype("uint8")).resize((30, 20)))
rgba = Image.fromarray(pixels)
rgb = rgba.convert("RGB")


def saved(image, kind, **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


jpeg, grey_jpeg = saved(rgb, "jpeg"), saved(rgb.convert("L"), "jpeg")
pngs = [saved(rgba.convert(mode), "png") for mode in ("RGBA", "RGB", "LA", "L", "1")]
pngs += [saved(rgb.quantize(9), "png"), saved(rgb.quantize(9), "png", transparency=0)]
deep = saved(Image.fromarray(pixels[..., 0].astype("uint16") * 250), "png")
gif = saved(rgb, "gif", save_all=True, append_images=[rgb.rotate(180)])

[tf.io.decode_jpeg(data, channels) for data in (jpeg, grey_jpeg) for channels in (0, 1, 3)]
tf.image.decode_jpeg(jpeg, dct_method="INTEGER_ACCURATE", fancy_upscaling=False)
[tf.io.decode_jpeg(pngs[1], channels=3), tf.image.decode_png(jpeg, channels=3)]
[tf.io.decode_png(data, channels) for data in pngs[:-1] for channels in (0, 3)]
[tf.io.decode_png(pngs[1], 4), tf.io.decode_png(pngs[-1])]
close([tf.io.decode_png(data, 1) for data in pngs], 1)
[
    tf.io.decode_png(deep),
    tf.io.decode_png(deep, dtype=tf.uint16),
    tf.io.decode_png(pngs[3], 0, tf.uint16),
]
[tf.io.decode_image(data, dtype=tf.float32) for data in (jpeg, pngs[0], deep)]
[
    tf.io.decode_gif(gif),
    tf.io.decode_image(gif),
    tf.io.decode_image(gif, 3, expand_animations=False),
]
tf.io.decode_bmp(saved(rgb, "bmp"))
[tf.io.is_jpeg(jpeg), tf.io.is_jpeg(gif), tf.io.extract_jpeg_shape(jpeg)]
raises(lambda: tf.io.decode_jpeg(jpeg[:-150]))
raises(lambda: tf.io.decode_image(b"no picture"))
raises(lambda: tf.io.decode_jpeg([jpeg, jpeg]))
[tf.io.decode_png(tf.io.encode_png(pixels[..., :n])) for n in (1, 2, 3, 4)]
close(tf.io.decode_jpeg(tf.io.encode_jpeg(pixels[..., :3], quality=70)), 12)
close(tf.image.adjust_jpeg_quality(pixels[..., :1].astype("float32") / 255, 50), 0.04)
raises(lambda: tf.io.encode_jpeg(tf.zeros((4, 4, 3))))

wav = tf.audio.encode_wav(floats(9, 2, low=-1.2, high=1.2), 8000)
[
    wav,
    tf.audio.decode_wav(wav),
    tf.audio.decode_wav(wav, 1, 4).audio,
    tf.audio.decode_wav(wav, 3, 12),
]
raises(lambda: tf.audio.decode_wav(wav.numpy()[:-6]))

gfile = tf.io.gfile
[tf.io.write_file("new/a.txt", "é\r\n"), tf.io.write_file(tf.constant("new/b.bin"), b"\xff\0")]
[tf.io.read_file("new/a.txt"), tf.io.read_file(tf.constant("new/b.bin"))]
raises(lambda: tf.io.read_file("absent"))
[tf.io.gfile.makedirs("new/c/d"), tf.io.gfile.mkdir("new/c"), tf.io.gfile.isdir("new/c/d")]
[tf.io.gfile.copy("new/a.txt", "new/e.txt"), tf.io.gfile.rename("new/b.bin", "new/c/b.bin")]
raises(lambda: gfile.copy("new/a.txt", "new/e.txt"))
[sorted(tf.io.gfile.listdir("new")), sorted(tf.io.gfile.glob(["new/*.txt", "new/*/*.bin"]))]
[tf.io.matching_files("new/*.txt"), tf.io.gfile.join("a", "b"), list(tf.io.gfile.walk("new/c"))]
[tf.io.gfile.GFile("new/e.txt").read(), gfile.GFile("new/c/b.bin", "rb").read()]
[tf.io.gfile.remove("new/e.txt"), tf.io.gfile.rmtree("new/c"), tf.io.gfile.exists("new/c")]

[tf.io.decode_raw(b"\1\2\3\xff", tf.int16), tf.io.decode_raw(["ab", "cd"], tf.uint16, False)]
tf.io.decode_raw(["a", "bcd"], tf.uint8, fixed_length=2)
raises(lambda: tf.io.decode_raw("abc", tf.int16))
[
    tf.io.encode_base64([b"\xff\xfe", "a"]),
    tf.io.encode_base64("a", True),
    tf.io.decode_base64("__4"),
]

tf.io.decode_csv('1,,"a,""b""", 2.5', [0, 7.0, "", tf.constant([], tf.float64)])
tf.io.decode_csv(["1;x;?", "2;y;3"], [[0], [-1]], ";", na_value="?", select_cols=[0, 2])
tf.io.decode_csv('"a', [""], use_quote_delim=False)
raises(lambda: tf.io.decode_csv("1,2", [0]))
raises(lambda: tf.io.decode_csv("1.5", [0]))
raises(lambda: tf.io.decode_csv("1,", [0, tf.constant([], tf.int32)]))

TABLE = 'n,big,x,name,y\n1,5000000000,0.5,"a,\nb",0\n2,7,,é,1\n3,8,2,,1\n'
_ = (
    pathlib.Path("t.csv").write_text(TABLE),
    pathlib.Path("t.gz").write_bytes(gzip.compress(TABLE.encode())),
)
list(tf.data.experimental.CsvDataset("t.csv", [tf.int64, [1.0]], header=True, select_cols=[1, 2]))
list(tf.data.experimental.make_csv_dataset("t.csv", 2, label_name="y", num_epochs=1, shuffle=False))
picked = dict(select_columns=["name", "n"], compression_type="GZIP", shuffle=False)
list(tf.data.experimental.make_csv_dataset("t.gz", 2, **picked).take(3))
raises(lambda: tf.data.experimental.make_csv_dataset("t.csv", 2, label_name="z"))
list(tf.data.TextLineDataset(["t.csv", "t.csv"], num_parallel_reads=2).skip(1))
list(tf.data.TextLineDataset("t.gz", "GZIP"))
list(
    tf.data.FixedLengthRecordDataset("t.csv", 7, header_bytes=3, footer_bytes=(len(TABLE) - 2) % 7)
)
