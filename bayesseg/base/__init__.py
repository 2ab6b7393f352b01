"""What every other folder needs and that is not about segmentation: errors, notices, options, threads, records."""
