"""A page's main content, as text and as Markdown. Every interface uses this one extractor."""
