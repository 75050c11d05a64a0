"""Text, HTML and pictures, drawn from results' plain data."""
