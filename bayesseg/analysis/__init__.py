"""What can be learned from any segmentation: profiles, stability and comparisons."""
