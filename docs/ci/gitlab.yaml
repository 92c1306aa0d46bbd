# For a fleet in fleet/, in a repository whose package.json depends on topovar. FLEET_TOKEN is a protected variable.
default:
  image: node:24
  before_script: [npm ci]

plan:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - git fetch --depth=1 origin "$CI_MERGE_REQUEST_DIFF_BASE_SHA"
    - npx topovar check fleet --against "$CI_MERGE_REQUEST_DIFF_BASE_SHA"
    - npx topovar plan fleet --against "$CI_MERGE_REQUEST_DIFF_BASE_SHA" --output html > plan.html
  allow_failure:
    exit_codes: [3] # something would be held, which the plan shows
  artifacts:
    when: always
    expose_as: plan
    paths: [plan.html]

publish:
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  resource_group: publish
  script:
    - git config --global credential.https://git.example.com.helper '!f() { echo username=fleet; echo "password=$FLEET_TOKEN"; }; f'
    - npx topovar publish fleet --wait --timeout 50m
