"""The Navier-Stokes model (`flow`), its compiled solver (`galerkin`) and the solver's transforms."""
