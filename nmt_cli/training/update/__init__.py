"""One update of the weights: batches, loss and optimisers."""
