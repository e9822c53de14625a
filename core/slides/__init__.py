"""Reading slides in microns, the tissue mask, the tile grid and Deep Zoom tiles."""
