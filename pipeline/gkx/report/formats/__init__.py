"""An exhibit as CSV, LaTeX, Markdown, HTML or for the terminal. Users' text stays text in each."""
