"""The advection-diffusion model (`model`), its Fourier-mode dynamics (`spectrum`) and filter (`modal`)."""
