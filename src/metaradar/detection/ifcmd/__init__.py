"""IfCMD as published."""
