"""What channels are made of: numbers, atoms, kernels and offspring laws."""
