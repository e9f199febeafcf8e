"""The data helpers of Keras 2. They live at the path that pickles of Keras's own name."""
