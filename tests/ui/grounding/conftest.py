from colour_siglip import siglip  # noqa: F401
