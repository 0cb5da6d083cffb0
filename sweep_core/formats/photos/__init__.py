"""What a photo says about when, where and through what lens it was taken."""
