"""Everything that ERLens computes. Nothing here imports Streamlit."""

from erlens.core.ast_lock import lock_ast_parse

lock_ast_parse()
