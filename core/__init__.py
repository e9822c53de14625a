"""Everything that ERLens computes. Nothing here imports Streamlit."""
