"""Keeps calls near the rate that a service allows, and has runs wait out its outages."""
