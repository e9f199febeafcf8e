"""Data as users hold it before it is a tensor: columns, strings and text files. Private."""
