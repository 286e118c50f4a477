# A GitHub Actions workflow for your features: copy it to .github/workflows/.
# Set the repository variable PLIMSOLL_GIT to the URL of Plimsoll's repository.
name: Autoscaling
on: [push, pull_request]
permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - run: cargo install --locked --root . --git "$PLIMSOLL_GIT" plimsoll
        env:
          PLIMSOLL_GIT: ${{ vars.PLIMSOLL_GIT }}
      - uses: actions/upload-artifact@v4
        with: {name: plimsoll, path: bin/plimsoll}

  shard:
    needs: build
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with: {name: plimsoll, path: bin}
      - uses: actions/cache@v4
        with:
          path: ~/.cache/plimsoll
          key: plimsoll-${{ hashFiles('bin/plimsoll') }}
      # The verdict is the merge's.
      - run: chmod +x bin/plimsoll && bin/plimsoll run features --subject subject.yaml --shard ${{ matrix.shard }}/${{ strategy.job-total }}
        continue-on-error: true
      - uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          path: plimsoll-report
          overwrite: true

  merge:
    needs: shard
    # A skipped job would count as passed.
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/download-artifact@v4
        with: {name: plimsoll, path: bin}
      - uses: actions/download-artifact@v4
        with: {pattern: shard-*, path: shards}
      - run: chmod +x bin/plimsoll && bin/plimsoll merge shards
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with: {name: plimsoll-report, path: plimsoll-report, overwrite: true}
