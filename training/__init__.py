"""Makes the shipped saliency model: `python -m training`."""
