# Runs the scenarios of the current release against upstream's development branch.
name: development
on:
  schedule:
    - cron: "43 3 * * 4"
  workflow_dispatch:
permissions:
  contents: read
jobs:
  kind:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: helm/kind-action@v1
        with:
          install_only: true
      - name: Install kubectl's cnpg plugin
        run: |
          gh release download --repo cloudnative-pg/cloudnative-pg --pattern 'kubectl-cnpg_*_linux_x86_64.tar.gz' --output - |
            sudo tar -xz -C /usr/local/bin kubectl-cnpg
        env:
          GH_TOKEN: ${{ github.token }}
      - run: make e2e ARGS="-k 'not 1.26.1 and not 1.27.1'"
        env:
          E2E_DEVELOPMENT_MANIFEST: https://raw.githubusercontent.com/cloudnative-pg/artifacts/main/manifests/operator-manifest.yaml
