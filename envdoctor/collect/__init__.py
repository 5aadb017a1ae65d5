"""Makes a snapshot of an interpreter or an image. The part that runs probes needs only the standard library."""
