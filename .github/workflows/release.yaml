name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  ci:
    uses: ./.github/workflows/ci.yaml

  promises:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - name: The tag is the version
        run: cargo pkgid --package kubetrial | grep "[#@]${GITHUB_REF_NAME#v}$"
      - run: make semver

  binary:
    strategy:
      matrix:
        # The oldest Linux, so that the binary asks for the oldest glibc.
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: make demo
      - run: tools/archive target/release/kubetrial dist
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist

  publish:
    needs: [ci, promises, binary]
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - name: Name the release
        run: |
          echo "VERSION=${GITHUB_REF_NAME#v}" >>"$GITHUB_ENV"
          echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}" >>"$GITHUB_ENV"
      - name: The image
        run: |
          docker build --file examples/deploy/Dockerfile --tag "$IMAGE:$VERSION" .
          docker run --rm "$IMAGE:$VERSION" demo
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker push "$IMAGE:$VERSION"
      - name: The chart
        run: |
          yq --inplace '.image.repository = strenv(IMAGE)' charts/kubetrial/values.yaml
          helm package charts/kubetrial --version "$VERSION" --app-version "$VERSION" --destination dist
          helm push "dist/kubetrial-$VERSION.tgz" "oci://$IMAGE/charts"
      - name: The krew manifest, and the release
        run: |
          tools/krew-manifest "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" "$VERSION" dist >dist/trial.yaml
          (cd dist && sha256sum -- *) >SHA256SUMS
          awk -v version="$VERSION" '/^## /{ on = $2 == version; next } on' CHANGELOG.md >notes.md
          gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file notes.md dist/* SHA256SUMS
