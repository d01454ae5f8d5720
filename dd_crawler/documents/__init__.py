"""PDFs and plain text as pages."""
