"""How parameters move. Each solver is a `gdfast._driver.Solver` for a `Problem`."""
