# The same files as "npm run image" packs, from the same script.
FROM node:24-bookworm-slim AS build
WORKDIR /source
COPY package.json package-lock.json .npmrc ./
RUN npm ci --include=dev --ignore-scripts --no-audit --no-fund
COPY LICENSE ./
COPY scripts scripts
COPY src src
RUN node scripts/build.js && node scripts/image.js --unpacked --out /layers

# There is no shell and no npm. The operator writes no file, so the root can be read-only.
FROM scratch
COPY --from=build /layers/node /
COPY --from=build /layers/bundle /
ENV PATH=/usr/local/bin LD_LIBRARY_PATH=/usr/lib
USER 65532:65532
ENTRYPOINT ["node", "/perennial/dist/perennial.js"]
CMD ["run"]
