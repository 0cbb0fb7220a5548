"""Videos, drafts, edits and events, and the rules that relate them."""
