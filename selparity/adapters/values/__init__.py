"""The sides of a comparison of values, and the conversion of their arguments and results.

`python_worker` and the modules that it imports also run under another Python, so they need only
numpy and Python 3.9.
"""
