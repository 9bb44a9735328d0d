"""The handlers of the protocol's methods, one module per noun."""
