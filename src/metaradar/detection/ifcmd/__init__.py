"""IfCMD as published, and the whitened form that is shipped."""
