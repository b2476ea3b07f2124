# The same pins as ./run. After activating it: pip install --no-deps -e .
name: smoothda
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.15
  - pip
  - pip:
      - -r requirements.txt
