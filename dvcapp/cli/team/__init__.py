"""Commands for leading a team of annotators."""
