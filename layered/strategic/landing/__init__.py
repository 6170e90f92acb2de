"""Brings finished work from its branch to the user's branch."""
