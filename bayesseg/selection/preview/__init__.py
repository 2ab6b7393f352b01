"""A first look at whether the data has segments, and at how to find them."""
