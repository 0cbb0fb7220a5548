"""Draw figures with Matplotlib, without a display, and export the data behind them."""
