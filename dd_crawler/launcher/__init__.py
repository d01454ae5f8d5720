"""The child process in which library/ runs a command.

It reads a line of JSON with the request from standard input. After that, the byte `s` asks the
command to stop; any other, or the end of the caller, also releases the temporary folder. It
reports events, each a line of JSON with a kind and a value, on the pipe that its argument numbers.
"""
