# For a fleet in fleet/, in a repository whose package.json depends on topovar.
#
# Secrets: FLEET_TOKEN can push to the clusters' repositories. FLEET_KUBECONFIG has the contexts that the Clusters'
# spec.health names, and the runner must be able to reach those clusters.
# Variables: put what a held run prints in APPROVE_REMOVALS, APPROVE_WAVE or RESUME. The next run takes it.
name: fleet
on:
  pull_request:
  push:
    branches: [main]
  # These go on with a rollout that outlasted its job, or that a person has approved.
  schedule:
    - cron: "17 * * * *"
  workflow_dispatch:
permissions:
  contents: read
jobs:
  plan:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 2 # the merge commit, and the branch that it goes into
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - run: npm ci
      - run: npx topovar check fleet --against HEAD^ --output github
      # Exit code 3 means that something would be held, which the plan shows.
      - run: npx topovar plan fleet --against HEAD^ --output markdown >> "$GITHUB_STEP_SUMMARY" || [ $? = 3 ]
  publish:
    if: github.event_name != 'pull_request' && github.ref == 'refs/heads/main'
    runs-on: ubuntu-latest
    # A revert must not queue behind the job that is rolling the bad change out. Cancelling a publish is safe.
    concurrency:
      group: publish
      cancel-in-progress: true
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - run: npm ci
      - run: |
          printf '%s\n' "$FLEET_KUBECONFIG" > "$RUNNER_TEMP/kubeconfig"
          echo "KUBECONFIG=$RUNNER_TEMP/kubeconfig" >> "$GITHUB_ENV"
        env:
          FLEET_KUBECONFIG: ${{ secrets.FLEET_KUBECONFIG }}
      # Exit code 4 means that a wave is still waiting, and the schedule goes on from there.
      - run: >-
          npx topovar publish fleet --wait --timeout 45m --output github
          --approve-removals "$APPROVE_REMOVALS" --approve-wave "$APPROVE_WAVE" --resume "$RESUME" || [ $? = 4 ]
        env:
          APPROVE_REMOVALS: ${{ vars.APPROVE_REMOVALS }}
          APPROVE_WAVE: ${{ vars.APPROVE_WAVE }}
          RESUME: ${{ vars.RESUME }}
          FLEET_TOKEN: ${{ secrets.FLEET_TOKEN }}
          GIT_CONFIG_COUNT: "1"
          GIT_CONFIG_KEY_0: credential.https://git.example.com.helper
          GIT_CONFIG_VALUE_0: '!f() { echo username=fleet; echo "password=$FLEET_TOKEN"; }; f'
