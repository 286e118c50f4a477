# Publishes a release for each tag vVERSION: an archive with its checksum, and a container image.
# Set the repository variable IMAGE to the image's name, with its registry. Unless the registry takes
# the workflow's own token, also set the variable REGISTRY_USER and the secret REGISTRY_PASSWORD.
name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read

jobs:
  package:
    runs-on: ubuntu-latest
    # The binary needs a C library that is no older than this image's.
    container: rust:1.95-bookworm
    steps:
      - uses: actions/checkout@v4
      - run: ci/package "$GITHUB_REF_NAME"
      - uses: actions/upload-artifact@v4
        with: {name: dist, path: target/dist}

  publish:
    needs: package
    runs-on: ubuntu-latest
    permissions:
      contents: write
      packages: write
    env:
      IMAGE: ${{ vars.IMAGE }}:${{ github.ref_name }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with: {name: dist, path: target/dist}
      - run: ci/release
      - name: Push the image
        run: |
          docker login --username "$REGISTRY_USER" --password-stdin "${IMAGE%%/*}" <<<"$REGISTRY_PASSWORD"
          docker push "$IMAGE"
        env:
          REGISTRY_USER: ${{ vars.REGISTRY_USER || github.actor }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD || github.token }}
      - name: Publish the archive
        run: gh release create "$GITHUB_REF_NAME" target/dist/* --verify-tag --notes "The image is $IMAGE. CHANGELOG.md lists the changes."
        env:
          GH_TOKEN: ${{ github.token }}
