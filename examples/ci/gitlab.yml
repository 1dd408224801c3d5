# Save as .gitlab-ci.yml, or add the job to yours. Set the variables ASSAYKIT_REPOSITORY and, masked, OPENAI_API_KEY.
evals:
  image: python:3.13
  timeout: 30m
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
      variables:
        BASELINE_POLICY: pull
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      variables:
        BASELINE_POLICY: pull-push
  cache:
    key: assaykit-baseline
    paths: [baselines.json]
    policy: $BASELINE_POLICY
    unprotect: true # or a merge request would not see the cache of a protected branch
  script:
    - pip install "git+${ASSAYKIT_REPOSITORY:?set it to the Git URL of assaykit, as URL@TAG}"
    - akit run --min-pass-rate 80% --budget 5 --export junit --export markdown --export-output reports
    - |
      if [ "$BASELINE_POLICY" = pull-push ]; then
        akit baseline set latest --tag "$CI_COMMIT_SHA"
        akit baseline export
      fi
  artifacts:
    when: always
    expose_as: Evals
    paths: [reports/]
    reports:
      junit: reports/*.xml
