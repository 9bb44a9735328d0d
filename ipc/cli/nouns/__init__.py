"""One module per noun, each with a `commands`. `main.NOUNS` lists them."""
