"""Takes secrets and names out of whatever is handed to others."""
