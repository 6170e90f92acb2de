import unittest

import calc


class Own(unittest.TestCase):
    def test_two(self):
        self.assertEqual(calc.double(2), 4)
