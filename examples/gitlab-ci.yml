# Reviews every merge request. Copy it into .gitlab-ci.yml, and set these as masked CI/CD variables: your providers'
# keys, and GITLAB_TOKEN, an access token with the scope api and the Developer role. The job's own token cannot comment.
ensemble-review:
  image: python:3.12
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  needs: []
  interruptible: true
  resource_group: ensemble-$CI_MERGE_REQUEST_IID
  timeout: 30m
  variables:
    ENSEMBLE_BUDGET: "2"
  before_script:
    - pip install --quiet "git+https://github.com/OWNER/ensemble@v0.1.0"
  script:
    - code=0
    - ensemble review --pr "$CI_MERGE_REQUEST_IID" --post --format codequality -o gl-code-quality-report.json || code=$?
    - if [ "$code" != 2 ]; then ensemble runs show last -o review.html || true; fi
    - exit "$code"
  artifacts:
    when: always
    paths: [review.html]
    reports:
      codequality: gl-code-quality-report.json
