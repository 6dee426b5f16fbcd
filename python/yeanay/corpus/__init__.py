"""Corpus files: manifests, annotations, raters' labels, and offline segmentation."""
