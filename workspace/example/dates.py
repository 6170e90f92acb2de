"""Dates, as people type them in a ledger."""


def parse_year(text):
    return int(text)
