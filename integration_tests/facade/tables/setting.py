"""A program's first cell, strategies, checkpoints and summaries, on one processor."""

import glob
import os

import tensorflow as tf
from helpers import floats, raises
from tensorflow.python.client import device_lib

config, x = tf.config, tf.constant(floats(4, 2))
cpus = config.list_physical_devices("CPU")

tf.__version__, tf.version.VERSION, tf.get_logger().name, tf.get_logger().setLevel("ERROR")
(
    cpus,
    config.list_physical_devices("GPU"),
    config.list_logical_devices(),
    config.get_visible_devices(),
)
config.set_visible_devices([], "GPU")
config.set_soft_device_placement(True), config.get_soft_device_placement()
raises(lambda: config.experimental.set_memory_growth(cpus[0], True))
config.run_functions_eagerly(True), config.functions_run_eagerly(), tf.function(float)(x[0, 0])
config.run_functions_eagerly(False), config.optimizer.set_jit(False), tf.autograph.set_verbosity(0)
tf.test.gpu_device_name(), tf.test.is_gpu_available(), tf.timestamp().dtype == tf.float64
tf.compat.as_bytes("é"), tf.compat.as_text(b"a"), tf.autograph.experimental.do_not_convert(abs)(-1)
tf.compat.v1.logging.set_verbosity(tf.compat.v1.logging.ERROR), tf.compat.v1.reset_default_graph()
logging = tf.compat.v1.logging
logging.DEBUG, logging.INFO, logging.WARN, logging.FATAL, isinstance(cpus[0], config.PhysicalDevice)
isinstance(tf.distribute.OneDeviceStrategy("/cpu:0"), tf.distribute.Strategy)
tf.experimental.numpy.mean(tf.Variable(x)), tf.print(x, "and", [1, 2])
with tf.device("/GPU:0"), tf.name_scope("part"), tf.control_dependencies([x]):
    placed = x + 1
placed
raises(tf.distribute.cluster_resolver.TPUClusterResolver)


def distributed(strategy):
    with strategy.scope():
        total, seen = (
            tf.Variable(1.0),
            [tf.distribute.has_strategy(), tf.distribute.get_strategy() is strategy],
        )
    batches = strategy.experimental_distribute_dataset(tf.data.Dataset.from_tensors(x))
    rows = strategy.run(lambda batch: batch * total, args=(next(iter(batches)),))
    reduced = [
        strategy.reduce(tf.distribute.ReduceOp.SUM, rows, None),
        strategy.reduce("MEAN", rows, 0),
    ]
    whole = strategy.gather(rows, 0), strategy.experimental_local_results(rows)
    return strategy.num_replicas_in_sync, seen, reduced, whole


distributed(tf.distribute.get_strategy())
distributed(tf.distribute.MirroredStrategy(cross_device_ops=tf.distribute.ReductionToOneDevice()))
distributed(tf.distribute.experimental.CentralStorageStrategy())
distributed(tf.distribute.OneDeviceStrategy("/cpu:0"))


def fresh():
    """Nothing is built yet, so restoring must wait for the Variables."""
    model = tf.keras.Sequential([tf.keras.layers.Dense(1, kernel_initializer="ones")])
    return tf.train.Checkpoint(
        step=tf.Variable(0), model=model, optimizer=tf.keras.optimizers.Adam(0.1)
    )


def train(state):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(state.model(x) ** 2)
    weights = state.model.trainable_variables
    state.optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))
    state.step.assign_add(1)
    return loss


first, second, third = fresh(), fresh(), fresh()
manager = tf.train.CheckpointManager(first, "run", max_to_keep=2)
manager.latest_checkpoint, manager.restore_or_initialize(), tf.train.latest_checkpoint("run")
[(train(first), manager.save()) for _ in range(3)], manager.checkpoints, glob.glob("run/ckpt-1*")
tf.train.CheckpointManager(second, "run", 2).restore_or_initialize(), second.step
train(second), train(second), second.save_counter, second.save("other/name"), first.write("plain")
status = third.restore(tf.train.latest_checkpoint("other"))
tf.function(lambda: train(third))(), tf.function(lambda: train(third))(), third.step
status.assert_existing_objects_matched() and None
partial = tf.train.Checkpoint(step=tf.Variable(0), extra=tf.Variable(5))
raises(lambda: partial.restore("run/ckpt-3").expect_partial().assert_consumed())
partial.step, partial.extra
raises(lambda: partial.restore("run/ckpt-9"))
raises(lambda: tf.train.Checkpoint(step=tf.Variable([0, 0])).restore("run/ckpt-3"))
os.path.exists("run/checkpoint")

wishes = tf.compat.v1.ConfigProto(gpu_options=tf.compat.v1.GPUOptions(allow_growth=True))
wishes.gpu_options.per_process_gpu_memory_fraction = 0.5
tf.compat.v1.Session(config=wishes).close(), tf.compat.v1.enable_eager_execution()
raises(lambda: tf.compat.v1.Session().run(x))
tf.debugging.set_log_device_placement(False)
[(device.name, device.device_type) for device in device_lib.list_local_devices()]
