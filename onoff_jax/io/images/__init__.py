"""Images and cubes, gammapy's map datasets, and tables of positions on them."""
