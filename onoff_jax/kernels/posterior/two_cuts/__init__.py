"""The posterior of a source that leaks: the law of d = X − αY, cut to α ≤ X/Y ≤ f/g."""
