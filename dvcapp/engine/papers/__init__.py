"""The networks of the BMT and PAM papers, with their inference, training and conversion."""
