"""The bundled studies, with their tables, figures and published claims."""
