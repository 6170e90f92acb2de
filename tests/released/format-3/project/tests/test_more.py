import unittest, more
class T(unittest.TestCase):
    def test_one(self): assert more.triple(1) == 3
