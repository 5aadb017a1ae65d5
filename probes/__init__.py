"""Code that runs in the examined interpreter. It needs only the standard library and the backend."""
