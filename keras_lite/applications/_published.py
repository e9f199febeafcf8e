"""Where Keras publishes its ImageNet files, and their hashes. We share its cache of them."""

from __future__ import annotations

import re

from keras_lite.data.downloads import get_file

STORAGE = "https://storage.googleapis.com"
_CLASSES_HASH = "c2c37ea517e94d9795004a39431a14cb"
_ORDER = "_weights_tf_dim_ordering_tf_kernels"

# For each model, the hashes of its file with the top and of that without.
_HASHES = {
    "convnext_base": (
        "52cbb006d3dadd03f6e095a8ca1aca47aecdd75acb4bc74bce1f5c695d0086e6",
        "40a20c5548a5e9202f69735ecc06c990e6b7c9d2de39f0361e27baeb24cb7c45",
    ),
    "convnext_large": (
        "070c5ed9ed289581e477741d3b34beffa920db8cf590899d6d2c67fba2a198a6",
        "96f02b6f0753d4f543261bc9d09bed650f24dd6bc02ddde3066135b63d23a1cd",
    ),
    "convnext_small": (
        "ce1277d8f1ee5a0ef0e171469089c18f5233860ceaf9b168049cb9263fd7483c",
        "6fc8009faa2f00c1c1dfce59feea9b0745eb260a7dd11bee65c8e20843da6eab",
    ),
    "convnext_tiny": (
        "8ae6e78ce2933352b1ef4008e6dd2f17bc40771563877d156bc6426c7cf503ff",
        "d547c096cabd03329d7be5562c5e14798aa39ed24b474157cef5e85ab9e49ef1",
    ),
    "convnext_xlarge": (
        "c1f5ccab661354fc3a79a10fa99af82f0fbf10ec65cb894a3ae0815f17a889ee",
        "de3f8a54174130e0cecdc71583354753d557fcf1f4487331558e2a16ba0cfe05",
    ),
    "densenet121": ("9d60b8095a5708f2dcce2bca79d332c7", "30ee3e1110167f948a6b9946edeeb738"),
    "densenet169": ("d699b8f76981ab1b30698df4c175e90b", "b8c4d4c20dd625c148057b9ff1c1176b"),
    "densenet201": ("1ceb130c1ea1b78c3bf6114dbdfd8807", "c13680b51ded0fb44dff2d8f86ac8bb1"),
    "efficientnetb0": ("902e53a9f72be733fc0bcb005b3ebbac", "50bc09e76180e00e4465e1a485ddc09d"),
    "efficientnetb1": ("1d254153d4ab51201f1646940f018540", "74c4e6b3e1f6a1eea24c589628592432"),
    "efficientnetb2": ("b15cce36ff4dcbd00b6dd88e7857a6ad", "111f8e2ac8aa800a7a99e3239f7bfb39"),
    "efficientnetb3": ("ffd1fdc53d0ce67064dc6a9c7960ede0", "af6d107764bb5b1abb91932881670226"),
    "efficientnetb4": ("18c95ad55216b8f92d7e70b3a046e2fc", "ebc24e6d6c33eaebbd558eafbeedf1ba"),
    "efficientnetb5": ("ace28f2a6363774853a83a0b21b9421a", "38879255a25d3c92d5e44e04ae6cec6f"),
    "efficientnetb6": ("165f6e37dce68623721b423839de8be5", "9ecce42647a20130c1f39a5d4cb75743"),
    "efficientnetb7": ("8c03f828fec3ef71311cd463b6759d99", "cbcfe4450ddf6f3ad90b1b398090fe4a"),
    "efficientnetv2-b0": ("21ecbf6da12460d5c40bb2f29ceb2188", "893217f2bb855e2983157299931e43ff"),
    "efficientnetv2-b1": ("069f0534ff22adf035c89e2d9547a9dc", "0e80663031ca32d657f9caa404b6ec37"),
    "efficientnetv2-b2": ("424e49f28180edbde1e94797771950a7", "1dfe2e7a5d45b6632553a8961ea609eb"),
    "efficientnetv2-b3": ("1f1fc43bd98a6e4fd8fdfd551e02c7a0", "f6abf7b5849ac99a89b50dd3fd532856"),
    "efficientnetv2-l": ("27e6d408b53c7ebc868fefa357689935", "b0b66b5c863aef5b46e8608fe1711615"),
    "efficientnetv2-m": ("a3bf6aa3276309f4fc6a34aa114c95cd", "1b8dc055df72dde80d614482840fe342"),
    "efficientnetv2-s": ("e1d88a8495beba45748fedd0cecbe016", "af0682fb74e8c54910f2d4393339c070"),
    "inception_resnet_v2": (
        "e693bd0210a403b3192acc6073ad2e96",
        "d19885ff4a710c122648d3b5c3b684e4",
    ),
    "inception_v3": ("9a0d58056eeedaa3f26cb7ebd46da564", "bcbd6486424b2319ff4ef7d526e38f63"),
    "mobilenet_v3_large alpha=0.75": (
        "765b44a33ad4005b3ac83185abf1d0eb",
        "40af19a13ebea4e2ee0c676887f69a2e",
    ),
    "mobilenet_v3_large alpha=1": (
        "59e551e166be033d707958cf9e29a6a7",
        "07fb09a5933dd0c8eaafa16978110389",
    ),
    "mobilenet_v3_large alpha=1 minimalistic": (
        "675e7b876c45c57e9e63e6d90a36599c",
        "ec5221f64a2f6d1ef965a614bdae7973",
    ),
    "mobilenet_v3_small alpha=0.75": (
        "cb65d4e5be93758266aa0a7f2c6708b7",
        "ebdb5cc8e0b497cd13a7c275d475c819",
    ),
    "mobilenet_v3_small alpha=1": (
        "8768d4c2e7dee89b9d02b2d03d65d862",
        "d3e8ec802a04aa4fc771ee12a9a9b836",
    ),
    "mobilenet_v3_small alpha=1 minimalistic": (
        "99cd97fb2fcdad2bf028eb838de69e37",
        "cde8136e733e811080d9fcd8a252f7e4",
    ),
    "nasnet_large": ("11577c9a518f0070763c2b964a382f17", "d81d89dc07e6e56530c4e77faddd61b5"),
    "nasnet_mobile": ("020fb642bf7360b370c678b08e0adf61", "1ed92395b5b598bdda52abe5c0dbfd63"),
    "resnet101": ("f1aeb4b969a6efcfb50fad2f0c20cfc5", "88cf7a10940856eca736dc7b7e228a21"),
    "resnet101v2": ("6343647c601c52e1368623803854d971", "c0ed64b8031c3730f411d2eb4eea35b5"),
    "resnet152": ("100835be76be38e30d865e96f2aaae62", "ee4c566cf9a93f14d82f913c2dc6dd0c"),
    "resnet152v2": ("a49b44d1979771252814e80f8ec446f9", "ed17cf2e0169df9d443503ef94b23b33"),
    "resnet50": ("2cb95161c43110f7111970584f804107", "4d473c1dd8becc155b73f8504c6f6626"),
    "resnet50v2": ("3ef43a0b657b3be2300d5770ece849e0", "fac2f116257151a9d068a22e544a4917"),
    "vgg16": ("64373286793e3c8b2b4e3219cbf3544b", "6d6bbae143d832006294945121d1f1fc"),
    "vgg19": ("cbe5617147190e668d6c5d5026f83318", "253f8cb515780f3b799900260a226db6"),
    "xception": ("0a58e3b7378bc2990ea3b43d5981f1f6", "b0042744bf5b25fce3cb969f33bebb97"),
}
# The first two MobileNets have a file for each width and image size, and no hashes.
_V1_WIDTHS = {"0.25": "2_5", "0.5": "5_0", "0.75": "7_5", "1": "1_0"}
_V2_WIDTHS = ("0.35", "0.5", "0.75", "1", "1.3", "1.4")


def _address(key: str, top: bool) -> tuple[str, str]:
    """The folder and the name of a file, less `.h5`."""
    model, *options = key.split()
    if model.startswith("mobilenet"):
        return _mobilenet_address(model, options, top)
    if model.startswith("nasnet"):
        return "nasnet", model.replace("nasnet_", "NASNet-") + ("" if top else "-no-top")
    end = "" if top else "_notop"
    if model.startswith("efficientnet"):
        return "efficientnet_v2" if "v2" in model else "", model + end
    if model.startswith("convnext"):
        return "convnext", model + end
    return re.sub(r"^(resnet|densenet).*", r"\1", model), model + _ORDER + end


def _mobilenet_address(model: str, options: list[str], top: bool) -> tuple[str, str]:
    alpha, end = options[0].removeprefix("alpha="), "" if top else "_no_top"
    size = options[-1].removeprefix("size=")
    if model == "mobilenet":
        _require(alpha in _V1_WIDTHS, alpha, ", ".join(_V1_WIDTHS))
        return model, f"mobilenet_{_V1_WIDTHS[alpha]}_{size}_tf{end}"
    if model == "mobilenet_v2":
        _require(alpha in _V2_WIDTHS, alpha, ", ".join(_V2_WIDTHS))
        return model, f"{model}{_ORDER}_{float(alpha)}_{size}{end}"
    _require(" ".join([model, *options]) in _HASHES, alpha, "1, or 0.75 unless `minimalistic`")
    kind = "_".join([model, *options[1:]])
    return "mobilenet_v3", f"weights_{kind}_224_{float(alpha)}_float{end and '_no_top_v2'}"


def _require(is_published: bool, alpha: str, choices: str) -> None:
    if not is_published:
        raise ValueError(
            f"No ImageNet weights were published for `alpha={alpha}`; use {choices}, or pass "
            "`weights=None`."
        )


def fetch(key: str, top: bool) -> str:
    """The path of a model's weights, downloaded if need be."""
    folder, name = _address(key, top)
    path = f"tensorflow/keras-applications/{folder}" if folder else "keras-applications"
    cached = name.lower().replace("-", "_") if folder == "nasnet" else name
    digest = _HASHES[key][not top] if key in _HASHES else None
    origin = f"{STORAGE}/{path}/{name}.h5"
    return get_file(f"{cached}.h5", origin, file_hash=digest, cache_subdir="models")


def fetch_classes() -> str:
    """The path of the JSON file of ImageNet's classes, downloaded if need be."""
    origin = f"{STORAGE}/download.tensorflow.org/data/imagenet_class_index.json"
    return get_file(origin=origin, file_hash=_CLASSES_HASH, cache_subdir="models")
