"""Taking a password without the shell's history or `ps` seeing it."""

import getpass
import sys


def ask_password(prompt: str = "Password: ") -> str:
    """From the terminal, or else the next line of standard input."""
    if not sys.stdin.isatty():
        return sys.stdin.readline().rstrip("\r\n")
    try:
        return getpass.getpass(prompt)
    except EOFError:
        return ""
