"""The report as HTML, LaTeX, Markdown, CSV and terminal output."""
