"""Files or a grammar -> sentences with character spans."""
