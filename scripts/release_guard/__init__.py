"""Finds what a checkout has removed or changed of an earlier release's interfaces."""
