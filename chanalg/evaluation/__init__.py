"""From a closed graph to a result, by way of the engines."""
