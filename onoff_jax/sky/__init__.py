"""From images to on/off measurements: maps, forced photometry, and their trials."""
