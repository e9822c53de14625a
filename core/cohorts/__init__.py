"""Reading tables, the clinical vocabulary, and joining patients."""
