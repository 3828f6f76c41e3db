"""Proofs that need no search. Each says yes only when it is sure; a no means that the search must decide."""
