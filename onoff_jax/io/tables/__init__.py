"""Tables of any format: their columns, the parts that those play, and their rows."""
