"""Plotly charts and the graph viewer: tables in, figures out. Nothing here needs Streamlit."""
