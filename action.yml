name: ulpgate
description: Blocks a pull request that makes a fused ML kernel's numbers worse.
branding:
  icon: shield
  color: green

# It takes an `ulpgate` on PATH, or else the wheel that was released from this very source, or else
# builds one and caches it. A self-hosted runner needs git, curl and Python, and nvcc for CUDA code.
# To build ulpgate or install `packages`, it needs Debian or Ubuntu, and either sudo with no password
# or the packages that the first run names.
inputs:
  mode:
    description: >-
      "gate" runs `ulpgate ci` and then `ulpgate gate`, with no token; "install" only puts ulpgate on PATH; "resend"
      posts the reports in earlier runs' artifacts `ulpgate-spool-RUNNER`, with ULPGATE_TOKEN.
    default: gate
  packages:
    description: Arguments of `pip install` for a new Python environment. Empty keeps the job's Python.
    default: ""
  cuda:
    description: Whether a build must have ulpgate's own `cuda` target, which needs nvcc. Your CUDA kernels do not need it.
    default: "false"
  wheel:
    description: >-
      Whether to take the wheel that was released from this very source, where there is one, and not build.
      A release's files can be replaced, so a workflow that pins a commit builds, unless this is the wheel's SHA-256.
    default: "true"
  config:
    description: The configuration.
    default: ulpgate.yaml
  ledger:
    description: The ledger.
    default: ulpgate.lock
  runner:
    description: The runner's label in the configuration. Empty takes the first.
    default: ""
  base:
    description: A checkout of the pull request's base. What fails there too does not block.
    default: ""
  token:
    description: With which "resend" reads artifacts. The other modes use none.
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    - name: Fetch the wheel, or identify the build
      id: build
      shell: bash
      run: '"$GITHUB_ACTION_PATH/ci/setup/install.sh" identify'
      env:
        MODE: ${{ inputs.mode }}
        WHEEL: ${{ inputs.wheel }}
        ACTION_REPOSITORY: ${{ github.action_repository }}
        ACTION_REF: ${{ github.action_ref }}
        CUDA: ${{ inputs.cuda }}

    - uses: actions/cache/restore@v5
      if: steps.build.outputs.key && !steps.build.outputs.kept
      with:
        path: ${{ runner.temp }}/ulpgate-build
        key: ulpgate-build-${{ steps.build.outputs.key }}

    - name: Install ulpgate
      id: install
      if: steps.build.outputs.key
      shell: bash
      run: '"$GITHUB_ACTION_PATH/ci/setup/install.sh" place'
      env:
        KEY: ${{ steps.build.outputs.key }}
        CUDA: ${{ inputs.cuda }}

    # Now, and not as the job ends: none of the repository's code has run yet.
    - uses: actions/cache/save@v5
      if: steps.install.outputs.built
      with:
        path: ${{ runner.temp }}/ulpgate-build
        key: ulpgate-build-${{ steps.build.outputs.key }}

    - name: Install Python packages
      if: inputs.packages
      shell: bash
      run: '"$GITHUB_ACTION_PATH/ci/setup/install.sh" packages'
      env:
        PACKAGES: ${{ inputs.packages }}

    - name: Run the kernels
      if: inputs.mode == 'gate'
      shell: bash
      # Whether a finding, or a job that failed, blocks is for the next step to say.
      run: |
        status=0
        ulpgate ci --config "$CONFIG" ${RUNNER:+--runner "$RUNNER"} ${BASE:+--base "$BASE"} \
          --json "$RUNNER_TEMP/ulpgate-report.json" || status=$?
        test "$status" -ne 2
      env:
        CONFIG: ${{ inputs.config }}
        RUNNER: ${{ inputs.runner }}
        BASE: ${{ inputs.base }}

    - name: Judge
      if: inputs.mode == 'gate'
      shell: bash
      # The kernels could have changed all that this step runs, so it must be given no token.
      run: |
        ulpgate gate "$RUNNER_TEMP/ulpgate-report.json" --ledger "$LEDGER" \
          ${RUNNER:+--runner "$RUNNER"} --annotate
      env:
        LEDGER: ${{ inputs.ledger }}
        RUNNER: ${{ inputs.runner }}

    - uses: actions/cache/restore@v5
      if: inputs.mode == 'resend'
      with:
        path: ${{ runner.temp }}/ulpgate-sent
        key: ulpgate-sent-${{ inputs.runner }}/newest
        restore-keys: ulpgate-sent-${{ inputs.runner }}/

    - name: Send earlier runs' reports
      id: resend
      if: inputs.mode == 'resend'
      shell: bash
      run: python3 -I "$GITHUB_ACTION_PATH/ci/setup/resend.py" "$RUNNER_TEMP/ulpgate-sent"
      env:
        RUNNER: ${{ inputs.runner }}
        GITHUB_TOKEN: ${{ inputs.token }}

    - uses: actions/cache/save@v5
      if: steps.resend.outputs.sent
      with:
        path: ${{ runner.temp }}/ulpgate-sent
        key: ulpgate-sent-${{ inputs.runner }}/${{ github.run_id }}-${{ github.run_attempt }}
