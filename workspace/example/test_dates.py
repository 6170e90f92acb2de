import unittest

import dates


class Dates(unittest.TestCase):
    def test_four_digits(self):
        assert dates.parse_year("1999") == 1999

    def test_two_digits(self):
        assert dates.parse_year("26") == 2026
