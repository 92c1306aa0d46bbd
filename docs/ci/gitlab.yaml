# For a fleet in fleet/, in a repository whose package.json depends on topovar.
#
# Protected variables: FLEET_TOKEN can push to the clusters' repositories. KUBECONFIG, of type File, has the contexts
# that the Clusters' spec.health names, and the runner must be able to reach those clusters. Put what a held run prints
# in APPROVE_REMOVALS, APPROVE_WAVE or RESUME. The next run takes it.
#
# Add an hourly pipeline schedule for the default branch. It goes on with a rollout that outlasted its job.
workflow:
  # A revert must not queue behind the job that is rolling the bad change out. Cancelling a publish is safe.
  # It needs the project setting "Auto-cancel redundant pipelines".
  auto_cancel:
    on_new_commit: interruptible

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
    # This holds for a push, a schedule and a pipeline that a person starts.
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  interruptible: true
  resource_group: publish
  script:
    - git config --global credential.https://git.example.com.helper '!f() { echo username=fleet; echo "password=$FLEET_TOKEN"; }; f'
    - >-
      npx topovar publish fleet --wait --timeout 45m
      --approve-removals "$APPROVE_REMOVALS" --approve-wave "$APPROVE_WAVE" --resume "$RESUME"
  allow_failure:
    exit_codes: [4] # a wave is still waiting, and the schedule goes on from there
