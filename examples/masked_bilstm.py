"""Tag each token of sentences of unequal length with a bidirectional LSTM.

The sentences are made up: a word's tag tells whether it stands between a pair of brackets, which
takes both directions to see, since a bracket may lack its partner.
"""

import argparse

import numpy as np

import keras_lite as keras
from keras_lite import layers

OPEN, CLOSE, WORDS = 1, 2, 12  # 0 is padding


def sentences(count, longest):
    rng = np.random.default_rng(0)
    texts = [rng.integers(1, WORDS, rng.integers(4, longest + 1)) for _ in range(count)]

    def nearest_bracket(tokens):
        return next((token for token in tokens if token in (OPEN, CLOSE)), None)

    tags = [
        [
            nearest_bracket(text[i::-1]) == OPEN and nearest_bracket(text[i:]) == CLOSE
            for i in range(len(text))
        ]
        for text in texts
    ]
    return [keras.utils.pad_sequences(rows, longest, padding="post") for rows in (texts, tags)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    quick = parser.parse_args().quick
    keras.utils.set_random_seed(0)
    x, y = sentences(64, 8) if quick else sentences(4096, 40)

    recurrent = layers.Bidirectional(layers.LSTM(32, return_sequences=True))
    embedding = layers.Embedding(WORDS, 16, mask_zero=True)
    model = keras.Sequential(
        [keras.Input((None,), dtype="int32"), embedding, recurrent, layers.Dense(2, "softmax")]
    )
    print(keras.utils.explain_kernels(model))
    model.compile(keras.optimizers.Adam(0.01), "sparse_categorical_crossentropy", metrics=["acc"])
    model.fit(x, y, validation_split=0 if quick else 0.125, epochs=1 if quick else 3, verbose=2)

    # The same sentence, padded on the right, on the left and within.
    padded = np.array([[5, 1, 7, 2, 0, 0], [0, 0, 5, 1, 7, 2], [5, 0, 1, 7, 0, 2]])
    print(model.predict(padded, verbose=0)[padded != 0][:, 1].reshape(3, 4).round(3))


if __name__ == "__main__":
    main()
