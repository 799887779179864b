name: e2e
on:
  pull_request:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:
permissions:
  contents: read
jobs:
  kind:
    name: ${{ matrix.name }}
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - {name: 1.30.0, select: not 1.26.1 and not 1.27.1}
          - {name: 1.26.1 to 1.27.0, select: 1.26.1}
          - {name: 1.27.0 to 1.27.1, select: 1.27.1}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: helm/kind-action@v1
        with:
          install_only: true
      - run: make e2e ARGS="-k '$SELECT'"
        env:
          SELECT: ${{ matrix.select }}
