"""R's model formulas: their syntax, their terms, and the design matrices that they make."""
