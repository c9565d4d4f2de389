"""How parameters move. Each solver is a `gdfast._driver.Solver` for a `Problem`.

`choice.py` picks one, and docs/architecture.md has the table.
"""
