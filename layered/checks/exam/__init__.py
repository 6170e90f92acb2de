"""The exam: another model tests what was asked, and layered runs those tests itself."""
