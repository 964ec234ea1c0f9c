"""Keep users' text from running as a formula when a CSV file is opened in a spreadsheet."""

import re

# A spreadsheet that expects another delimiter starts a cell after each semicolon, tab or line
# break, whatever the quotation marks say. Some take the full-width signs for the usual ones.
_START = re.compile(r'^(?=[\t\r])|(?:^|(?<=[;\t\r\n]))(?=[ "]*[=+\-@\uff1d\uff0b\uff0d\uff20])')
_HARMLESS = re.compile(r"-+|[+-]([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]+)?")


def inert(text: str) -> str:
    """The text with an apostrophe before whatever could be a formula. A signed number is none."""
    return text if _HARMLESS.fullmatch(text) else _START.sub("'", text)
