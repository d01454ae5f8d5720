"""What a page holds: links, text and directives, from one parse."""
