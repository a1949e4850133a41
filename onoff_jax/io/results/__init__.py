"""Result files: their format, reader and exports. `io.results_writer` writes them."""
