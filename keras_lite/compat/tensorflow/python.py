"""`tensorflow.python`, as far as programs use it to list their devices."""

from types import SimpleNamespace

from keras_lite.compat.tensorflow import config
from keras_lite.compat.tensorflow._op import Namespace


def _list_local_devices() -> list[SimpleNamespace]:
    """The `name` and the `device_type` of each device."""
    return [SimpleNamespace(**device._asdict()) for device in config.list_logical_devices()]


client = Namespace(
    "python.client",
    device_lib=Namespace("python.client.device_lib", list_local_devices=_list_local_devices),
)
__all__ = ["client"]
