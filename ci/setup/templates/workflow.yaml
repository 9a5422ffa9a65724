# Written by `ulpgate init`. Make the job `gate` a required check.
#
# A pull request runs its author's code, and can change this file. Where that is on machines of your
# own, require approval for all outside contributors (Settings, Actions, General).
name: ulpgate

on:
  pull_request:
  push:
    branches: [@BRANCH@]
  schedule:
    - cron: "23 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ulpgate-${{ github.event_name }}-${{ github.event.pull_request.number || github.sha }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  # What the kernels import, as `pip install` takes it. Empty keeps the machine's own Python.
  PACKAGES: @PACKAGES@

jobs:
  pull-request:
    if: github.event_name == 'pull_request'
    strategy:
      fail-fast: false
      matrix:
        # Runners of ulpgate.yaml. Remove any that you have no machine for, here and below.
        include:
@MATRIX@
    name: pull-request (${{ matrix.runner }})
    runs-on: ${{ matrix.machine }}
    timeout-minutes: 45
    env:
      ULPGATE_RUNNER: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 2
          persist-credentials: false
      - name: Check out the base, which is the merge commit's first parent
        run: git worktree add --force --detach "$RUNNER_TEMP/base" HEAD^1
      - uses: @ACTION@
        with:
          mode: install
          packages: ${{ env.PACKAGES }}
      - uses: actions/cache/restore@v5
        with:
          path: @CORPUS@
          key: ulpgate-corpus-${{ matrix.runner }}/newest
          restore-keys: ulpgate-corpus-${{ matrix.runner }}/
      - name: Run the kernels
        # Status 1 is a finding. Whether it blocks is for the gate to say.
        run: ulpgate ci --base "$RUNNER_TEMP/base" || test $? -eq 1
@UPLOADS@

  # Checks what was merged, and gives a dashboard a result for each commit.
  push:
    if: github.event_name == 'push'
    strategy:
      fail-fast: false
      matrix:
        include:
@MATRIX@
    name: push (${{ matrix.runner }})
    runs-on: ${{ matrix.machine }}
    timeout-minutes: 45
    env:
      ULPGATE_RUNNER: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: @ACTION@
        with:
          mode: install
          packages: ${{ env.PACKAGES }}
      - uses: actions/cache/restore@v5
        with:
          path: @CORPUS@
          key: ulpgate-corpus-${{ matrix.runner }}/newest
          restore-keys: ulpgate-corpus-${{ matrix.runner }}/
      - uses: actions/cache/restore@v5
        with:
          path: .ulpgate/spool
          key: ulpgate-spool-${{ matrix.runner }}/${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: ulpgate-spool-${{ matrix.runner }}/
      - name: Run the kernels
        # A first push, or a forced one, has no commit before it to be the base.
        run: |
          mkdir -p .ulpgate/spool
          base=()
          git worktree add --force --detach "$RUNNER_TEMP/base" "$BEFORE" && base=(--base "$RUNNER_TEMP/base")
          ulpgate ci "${base[@]}" || test $? -eq 1
        env:
          BEFORE: ${{ github.event.before }}
          ULPGATE_TOKEN: ${{ secrets.ULPGATE_TOKEN }}
      # Reports that the dashboard did not answer for wait in the spool, and go with the next.
      - uses: actions/cache/save@v5
        if: ${{ !cancelled() }}
        with:
          path: .ulpgate/spool
          key: ulpgate-spool-${{ matrix.runner }}/${{ github.run_id }}-${{ github.run_attempt }}
@UPLOADS@

  nightly:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    strategy:
      fail-fast: false
      matrix:
        include:
@MATRIX@
    name: nightly (${{ matrix.runner }})
    runs-on: ${{ matrix.machine }}
    timeout-minutes: 120
    env:
      ULPGATE_RUNNER: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: @ACTION@
        with:
          mode: install
          packages: ${{ env.PACKAGES }}
      - uses: actions/cache/restore@v5
        with:
          path: .ulpgate/spool
          key: ulpgate-spool-${{ matrix.runner }}/${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: ulpgate-spool-${{ matrix.runner }}/
      # A cache cannot be changed: each night saves a new one, and a prefix finds the newest.
      - uses: actions/cache/restore@v5
        with:
          path: @CORPUS@
          key: ulpgate-corpus-${{ matrix.runner }}/${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: ulpgate-corpus-${{ matrix.runner }}/
      - name: Grow the corpus
        run: |
          mkdir -p .ulpgate/spool
          ulpgate ci --time 1800 || test $? -eq 1
        env:
          ULPGATE_TOKEN: ${{ secrets.ULPGATE_TOKEN }}
      - uses: actions/cache/save@v5
        if: ${{ !cancelled() }}
        with:
          path: .ulpgate/spool
          key: ulpgate-spool-${{ matrix.runner }}/${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/cache/save@v5
        if: ${{ !cancelled() }}
        with:
          path: @CORPUS@
          key: ulpgate-corpus-${{ matrix.runner }}/${{ github.run_id }}-${{ github.run_attempt }}
@UPLOADS@

  # The only job that may write, and it runs none of the repository's code. With a fork's read-only
  # token there is no comment, but the verdict, the summary and the annotations are the same.
  gate:
    needs: [pull-request, push, nightly]
    if: always() # a required check that is skipped counts as passed
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: read
      statuses: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: @ACTION@
        with:
          mode: install
      - uses: actions/download-artifact@v8
        with:
          pattern: ulpgate-report-*
          path: ${{ runner.temp }}/reports
      - name: Judge
        run: |
          mkdir -p "$RUNNER_TEMP/reports"
          ulpgate gate "$RUNNER_TEMP/reports" --ledger "$LEDGER" --github
        env:
          LEDGER: @LEDGER@
          GITHUB_TOKEN: ${{ github.token }}
      - name: Fail for a runner that did not finish, even one that the ledger does not know yet
        if: contains(needs.*.result, 'failure') || contains(needs.*.result, 'cancelled')
        run: exit 1
