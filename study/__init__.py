"""Overhead studies: `mvee study`, and the measuring half of scripts/bench."""
