# The pipeline of one module: the targets of .ci/run. The ci-*.yaml files say when it runs.
name: module
on:
  workflow_call:
    inputs:
      module:
        type: string
        required: true
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    env:
      MODULE: ${{ inputs.module }}
    steps:
    - uses: actions/checkout@v5
    - uses: actions/setup-go@v6
      with:
        go-version: "1.26"
        cache-dependency-path: |
          ${{ inputs.module }}/go.sum
          tools/go.sum
    - uses: actions/cache@v4
      with:
        path: ~/.cache/quintet
        key: programs-${{ inputs.module }}-${{ hashFiles('test/kit/programs/conda.go', 'tools/go.mod', 'tools/etcd/go.mod') }}
    - run: GOWORK=off make test
    - if: inputs.module == 'test/system'
      run: GOWORK=off make test-ship
    - run: make check-generated
    - run: make lint
