"""What a site is drawn from. Everything is painted from above, as colour and height, and then lit."""
