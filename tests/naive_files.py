"""Slow twins of the reading routines, from the definitions."""


def open_quote(text, separator):
    """Where the quoted field that is open at the end of the text starts, or -1: RFC 4180, a character at a time."""
    state, start = "start", -1
    for position, character in enumerate(text):
        if state == "quoted":
            state = "quote seen" if character == '"' else "quoted"
        elif character == '"' and state != "plain":
            start = position if state == "start" else start
            state = "quoted"
        else:
            state = "start" if character in (separator, "\r", "\n") else "plain"
    return start if state == "quoted" else -1


def column(cells):
    """The values of a column of plainly written cells; "error" if a few words are among its numbers."""

    def is_number(cell):
        return cell.lstrip("-").replace(".", "", 1).isdigit()

    values = [None if cell in ("", "?") else cell for cell in cells]
    present = [cell for cell in values if cell not in (None, "NA")]
    numbers = [cell for cell in present if is_number(cell)]
    if any(cell.lstrip("-")[0] == "0" and cell.lstrip("-")[1:2].isdigit() for cell in numbers):
        return values
    if len(numbers) == len(present):
        return [None if cell in (None, "NA") else float(cell) for cell in values]
    return "error" if len(numbers) >= 0.95 * len(present) else values
