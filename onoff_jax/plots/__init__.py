"""Figures. Each function draws on a Matplotlib `ax`, or on a new one, and returns it."""
