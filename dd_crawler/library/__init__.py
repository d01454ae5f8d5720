"""The Python interface. It runs the commands in child processes (see launcher/), so the caller's
process gets no Scrapy, reactor, signal handler or fork."""
