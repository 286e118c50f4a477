# GitLab jobs for your features: copy them into .gitlab-ci.yml.
# Set the variable PLIMSOLL_GIT to the URL of Plimsoll's repository.
plimsoll-build:
  stage: build
  image: rust:1.95
  script: cargo install --locked --root . --git "$PLIMSOLL_GIT" plimsoll
  artifacts:
    paths: [bin/plimsoll]

plimsoll-shard:
  image: rust:1.95
  needs: [plimsoll-build]
  parallel: 3
  variables:
    PLIMSOLL_RUN_ID: $CI_PIPELINE_ID
    PLIMSOLL_CACHE_DIR: $CI_PROJECT_DIR/.plimsoll
  cache:
    paths: [.plimsoll]
  script: bin/plimsoll run features --subject subject.yaml --shard "$CI_NODE_INDEX/$CI_NODE_TOTAL" --out "shards/$CI_NODE_INDEX"
  # The verdict is the merge's.
  allow_failure: true
  artifacts:
    when: always
    paths: [shards]

plimsoll-merge:
  image: rust:1.95
  needs: [plimsoll-build, plimsoll-shard]
  script: bin/plimsoll merge shards
  artifacts:
    when: always
    paths: [plimsoll-report]
    reports:
      junit: plimsoll-report/junit.xml
