"""The shared backbone, the two LightningModules, and the fast path under them."""
