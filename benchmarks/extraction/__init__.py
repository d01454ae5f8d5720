"""The main-content extractor: training it, and measuring it against trafilatura."""
