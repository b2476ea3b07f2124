"""Vecchia likelihood and local kriging of incomplete gridded data, by conditioning on selected neighbours."""
