# Written by `ulpgate init`. Make the job `gate` a required check.
#
# A pull request runs its author's code, and can change this file. Where that is on machines of your
# own, require approval for all outside contributors (Settings, Actions, General).
#
# Each runner leaves the artifacts ulpgate-report-LABEL and ulpgate-findings-LABEL, which has the
# reproducers. For a private submodule, give actions/checkout a token. On GitHub Enterprise Server,
# use the artifact actions' releases that it supports. To renew this file, remove it and run init.
name: ulpgate

on:
  pull_request:
  merge_group:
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
    if: github.event_name == 'pull_request' || github.event_name == 'merge_group'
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
          fetch-depth: ${{ github.event_name == 'pull_request' && 2 || 0 }}
          submodules: recursive
          persist-credentials: false
      - name: Find the base
        id: base
        # A pull request is tested as a merge commit, whose first parent is the base. In a merge
        # queue, the changes ahead of this one are not merged yet and may excuse nothing.
        run: |
          if [ -n "$QUEUED_FOR" ]; then
            commit=$(git merge-base "$QUEUED_ON" "refs/remotes/origin/${QUEUED_FOR#refs/heads/}")
          else
            commit=$(git rev-parse HEAD^1)
          fi
          echo "commit=$commit" >>"$GITHUB_OUTPUT"
        env:
          QUEUED_FOR: ${{ github.event.merge_group.base_ref }}
          QUEUED_ON: ${{ github.event.merge_group.base_sha }}
@CHECKOUT_BASE@
@PREPARE@
      - name: Run the kernels
        # Status 1 is a finding. Whether it blocks is for the gate to say. With 3 something went
        # unchecked: this job fails, and the gate still gets the report and says what it was.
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
    permissions:
      contents: read
      actions: read # for earlier runs' undelivered reports
    env:
      ULPGATE_RUNNER: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          submodules: recursive
          persist-credentials: false
      - name: Find the base
        id: base
        # A first push, or a forced one, has no commit before it.
        run: echo "commit=$(git rev-parse --verify --quiet "$BEFORE^{commit}")" >>"$GITHUB_OUTPUT"
        env:
          BEFORE: ${{ github.event.before }}
@CHECKOUT_BASE@
@PREPARE@
      - name: Run the kernels
        id: kernels
        run: ulpgate ci ${BASE:+--base "$RUNNER_TEMP/base"} || test $? -eq 1
        env:
          BASE: ${{ steps.base.outputs.commit }}
          ULPGATE_TOKEN: ${{ secrets.ULPGATE_TOKEN }}
      # A cache cannot be changed: each run saves a new one, and a prefix finds the newest.
      - uses: actions/cache/save@v5
        if: ${{ !cancelled() && steps.kernels.outcome != 'skipped' }}
        with:
          path: @CORPUS@
          key: ulpgate-pushed-corpus-${{ matrix.runner }}/${{ github.run_id }}-${{ github.run_attempt }}
@UPLOADS@
@SPOOL@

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
    permissions:
      contents: read
      actions: read
    env:
      ULPGATE_RUNNER: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          submodules: recursive
          persist-credentials: false
@PREPARE@
      - name: Grow the corpus
        id: kernels
        run: ulpgate ci --time 1800 || test $? -eq 1
        env:
          ULPGATE_TOKEN: ${{ secrets.ULPGATE_TOKEN }}
      - uses: actions/cache/save@v5
        if: ${{ !cancelled() && steps.kernels.outcome != 'skipped' }}
        with:
          path: @CORPUS@
          key: ulpgate-corpus-${{ matrix.runner }}/${{ github.run_id }}-${{ github.run_attempt }}
@UPLOADS@
@SPOOL@

  # The only job that may write, and it runs none of the repository's code. With a fork's read-only
  # token there is no comment, but the verdict, the summary and the annotations are the same.
  gate:
    needs: [pull-request, push, nightly]
    # Add no condition to this one: a required check that is skipped counts as passed.
    if: always()
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: read
      statuses: write
      pull-requests: write
    steps:
      # The commit that the run is for, as in the other jobs, even if the branch has moved on.
      - uses: actions/checkout@v6
        with:
          ref: ${{ github.sha }}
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
        if: cancelled() || contains(needs.*.result, 'failure') || contains(needs.*.result, 'cancelled')
        run: exit 1
