"""The papers' models: BMT with its proposal generator, VTransformer and MART."""
