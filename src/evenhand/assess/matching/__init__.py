"""Matched files for review: who was turned down when someone like them was accepted?"""
