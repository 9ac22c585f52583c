# For a tag such as v1.2.3. It needs the variable IMAGE (HOST/PATH), and the secrets REGISTRY_USER and REGISTRY_TOKEN.
name: release
on:
  push: { tags: ['v*'] }
permissions: { contents: read }
jobs:
  test:
    uses: ./.github/workflows/test.yaml
  image:
    needs: test
    strategy:
      matrix:
        include:
          - { arch: amd64, runner: ubuntu-24.04 }
          - { arch: arm64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    # The Dockerfile's, so that both give the same Node and libraries.
    container: node:24-bookworm-slim
    steps:
      - uses: actions/checkout@v5
      - run: npm run image
      - uses: actions/upload-artifact@v4
        with: { name: '${{ matrix.arch }}', path: out/image }
  release:
    needs: image
    runs-on: ubuntu-latest
    permissions: { contents: write }
    env:
      IMAGE: ${{ vars.IMAGE }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with: { node-version: '24' }
      - uses: azure/setup-helm@v4
      - uses: actions/download-artifact@v5
        with: { path: out }
      - name: Check the tag
        run: test "$GITHUB_REF_NAME" = "v$(node -p 'require("./package.json").version')"
      - name: Push the image
        env:
          REGISTRY_USER: ${{ secrets.REGISTRY_USER }}
          REGISTRY_TOKEN: ${{ secrets.REGISTRY_TOKEN }}
        run: |
          echo "$REGISTRY_TOKEN" | docker login "${IMAGE%%/*}" --username "$REGISTRY_USER" --password-stdin
          tagged="$IMAGE:${GITHUB_REF_NAME#v}"
          for arch in amd64 arm64; do skopeo copy "oci-archive:out/$arch/perennial.tar" "docker://$tagged-$arch"; done
          docker buildx imagetools create --tag "$tagged" "$tagged-amd64" "$tagged-arm64"
      - name: Publish the package, the chart, the manifests and the SBOMs
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          npm ci --include=dev
          mkdir release
          npm pack --pack-destination release
          sed -i "s|repository: perennial|repository: $IMAGE|" charts/perennial/values.yaml
          helm package charts/perennial --destination release
          sed "s|image: perennial:|image: $IMAGE:|" deploy/perennial.yaml > release/perennial.yaml
          cp charts/perennial/files/crds.yaml release/
          cp dist/sbom.cdx.json release/package.cdx.json
          for arch in amd64 arm64; do cp "out/$arch/perennial.cdx.json" "release/image-$arch.cdx.json"; done
          gh release create "$GITHUB_REF_NAME" release/* --generate-notes
