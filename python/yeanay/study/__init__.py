"""Experimental protocols, with their statistics, figures and reports."""
