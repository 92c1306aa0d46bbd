# For a fleet in fleet/, in a repository whose package.json depends on topovar.
name: fleet
on:
  pull_request:
  push:
    branches: [main]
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
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    concurrency: publish
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - run: npm ci
      - run: npx topovar publish fleet --wait --timeout 2h --output github
        env:
          FLEET_TOKEN: ${{ secrets.FLEET_TOKEN }}
          GIT_CONFIG_COUNT: "1"
          GIT_CONFIG_KEY_0: credential.https://git.example.com.helper
          GIT_CONFIG_VALUE_0: '!f() { echo username=fleet; echo "password=$FLEET_TOKEN"; }; f'
