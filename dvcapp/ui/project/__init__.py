"""The open project as the window sees it: loading, editing and saving."""
