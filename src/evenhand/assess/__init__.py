"""Questions that users ask of data or of a model, each with its typed result."""
