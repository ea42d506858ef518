"""Plain NumPy forms of R's algorithms, shared by the library engines and the diagnosis."""
