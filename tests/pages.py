"""Reading the project's Markdown pages."""


def section(page, heading):
    """The text under one of a page's main headings."""
    _, below = page.split(f"\n## {heading}\n")
    return below.partition("\n## ")[0]
