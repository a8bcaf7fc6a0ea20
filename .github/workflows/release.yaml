# A tag such as services/edge-apps/v0.1.0 ships that service alone; cli/v0.1.0 ships the plugin.
#
# With the variable REGISTRY and the secrets REGISTRY_USER and REGISTRY_PASSWORD, the images
# are pushed there. Without them they are attached to the release as tarballs.
name: release
on:
  push:
    tags: ["services/*/v*", "cli/v*"]
permissions:
  contents: read
jobs:
  tag:
    runs-on: ubuntu-24.04
    outputs:
      module: ${{ steps.parse.outputs.module }}
    steps:
    - id: parse
      run: echo "module=${GITHUB_REF_NAME%/*}" >> "$GITHUB_OUTPUT"

  check:
    needs: tag
    uses: ./.github/workflows/module.yaml
    with:
      module: ${{ needs.tag.outputs.module }}

  ship:
    needs: [tag, check]
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    permissions:
      contents: write
      packages: write
    env:
      SHIPPED: ${{ needs.tag.outputs.module }}
      REGISTRY: ${{ vars.REGISTRY }}
      BASE_IMAGE: ${{ vars.BASE_IMAGE }}
      MOUNT_BASE_IMAGE: ${{ vars.MOUNT_BASE_IMAGE }}
    steps:
    - uses: actions/checkout@v5
    - uses: actions/setup-go@v6
      with:
        go-version: "1.26"
        cache: false
    - name: Read the tag
      run: |
        echo "VERSION=${GITHUB_REF_NAME##*/}" >> "$GITHUB_ENV"
        case "$SHIPPED" in
          cli) printf 'SERVICES=\nPLUGIN=kubectl-quintet\n' ;;
          *) printf 'SERVICES=%s\nPLUGIN=\n' "${SHIPPED#services/}" ;;
        esac >> "$GITHUB_ENV"
    - name: Sign in to the registry
      if: env.REGISTRY != '' && env.SHIPPED != 'cli'
      env:
        REGISTRY_USER: ${{ secrets.REGISTRY_USER }}
        REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
      run: |
        ko=$(go run -C test/kit ./cmd/prepare -print ko)
        "$ko" login "${REGISTRY%%/*}" --username "$REGISTRY_USER" --password-stdin <<< "$REGISTRY_PASSWORD"
    - if: env.SHIPPED != 'cli'
      run: make images
    - run: make dist DIST_PLATFORMS=linux/amd64,linux/arm64,darwin/arm64
    - name: Publish the release
      env:
        GH_TOKEN: ${{ github.token }}
      run: find dist -type f -print0 | xargs -0 gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes
