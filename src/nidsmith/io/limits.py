"""How much input is accepted. docs/formats.md states these limits."""

MAX_LINE_BYTES = 1 << 20
MAX_COLUMNS = 2000
MAX_CATEGORIES = 1000
MAX_NESTING = 8
# Flow tables pack to about a fortieth at best. Small files may pack as tightly as they like.
MAX_PACKING_RATIO = 250
FREE_UNPACKED_BYTES = 64 << 20
