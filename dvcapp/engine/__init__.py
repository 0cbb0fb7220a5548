"""Everything that needs torch. The front ends reach it through the model process."""
