"""Every setting, once: its type, default, check and help.

Flags, Python keywords, TOML, `--config`, summaries, stored models and the manual's page of options
all come from these groups. A value that only a numerical or GIS library can read, such as a date or
a layer, is kept as it was given, and is checked by the code that reads it.
"""
