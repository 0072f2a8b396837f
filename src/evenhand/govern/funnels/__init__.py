"""Hiring funnels: who passes each step of a process whose stages are in one status column."""
