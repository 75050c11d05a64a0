"""The ordered rule list, its text form and its exports."""
