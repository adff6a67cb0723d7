import unittest

from wit_world.exports.constraints import Test_AnyOf
from wit_world.imports.types import Value_Text

from plugin import parts


class Phrases(unittest.TestCase):
    def test_a_phrase_names_a_court(self) -> None:
        [part] = parts(b"leases voided on appeal")
        self.assertEqual(part.constraints[0].test, Test_AnyOf([Value_Text("appeals")]))
        self.assertEqual(parts(b"an appealing lease"), [])
