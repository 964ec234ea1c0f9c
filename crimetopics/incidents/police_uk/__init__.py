"""Fetch street crime from the data.police.uk service."""
