# A tag such as v0.2.0 becomes a release that has the wheel. Where the repository's variable
# PUBLISH_TO_PYPI is "true" and PyPI trusts this workflow, the wheel goes there too.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Check that the tag is the version
        run: grep -F "UG_VERSION \"${GITHUB_REF_NAME#v}\"" base/version.h
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: ./dev wheel
      - name: Say which source it was built from, for the action
        run: GITHUB_ACTION_PATH=$PWD ci/setup/install.sh list-wheels
      - name: Install it and fuzz with it, outside the checkout
        working-directory: ${{ runner.temp }}
        run: |
          python3 -m venv venv
          venv/bin/pip install --no-index "$GITHUB_WORKSPACE"/dist/*.whl
          venv/bin/ulpgate fuzz --target cpu --time 30
      - uses: actions/upload-artifact@v7
        with:
          name: dist
          path: dist
          if-no-files-found: error

  # These may write, and run none of the repository's code.
  github:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: dist
          path: dist
      - run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --notes "See CHANGELOG.md."
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}

  pypi:
    needs: build
    if: vars.PUBLISH_TO_PYPI == 'true'
    runs-on: ubuntu-24.04
    environment: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: dist
          path: dist
      - run: rm dist/*.sha256
      - uses: pypa/gh-action-pypi-publish@release/v1
