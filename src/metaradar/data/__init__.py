"""Episodes and LightningDataModules."""
