"""Writes questions from a knowledge base, to find which part of a RAG application fails them."""
