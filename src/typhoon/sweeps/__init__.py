"""Many runs: launching them and telling how they ended."""
