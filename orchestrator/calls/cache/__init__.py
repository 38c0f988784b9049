"""The cache of model calls, from which an evaluation may take the reply to a request that was made before."""
