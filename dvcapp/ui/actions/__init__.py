"""The window's actions, with their menus, shortcuts and handlers."""
