name: CI
on: [push, pull_request]
permissions:
  contents: read
jobs:
  replicate:
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-latest, macos-latest]
    runs-on: ${{ matrix.system }}
    # macOS is untried, so its failure does not fail the run.
    continue-on-error: ${{ matrix.system == 'macos-latest' }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
          cache: pip
      - run: bash .ci/run
