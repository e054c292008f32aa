"""How a model is made and measured. A saved model answers without any of it."""
