"""The method table and its types, one module per noun. `table.METHODS` lists them all."""
