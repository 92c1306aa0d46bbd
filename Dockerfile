FROM node:24-slim AS build
WORKDIR /opt/topovar
COPY . .
# Installing also builds dist/. Pruning leaves the runtime libraries, at the lockfile's versions.
RUN npm ci && npm prune --omit=dev --ignore-scripts

FROM node:24-slim
# tini reaps the helper processes that git leaves behind.
RUN apt-get update \
  && apt-get install --yes --no-install-recommends ca-certificates git openssh-client tini \
  && rm -rf /var/lib/apt/lists/*
COPY --from=build /opt/topovar/package.json /opt/topovar/LICENSE /opt/topovar/
COPY --from=build /opt/topovar/node_modules /opt/topovar/node_modules
COPY --from=build /opt/topovar/dist /opt/topovar/dist
COPY --from=build /opt/topovar/blueprints /opt/topovar/blueprints
COPY --from=build /opt/topovar/examples /opt/topovar/examples
RUN ln -s /opt/topovar/dist/cli.js /usr/local/bin/topovar
USER 1000:1000
ENTRYPOINT ["tini", "--", "topovar"]
CMD ["controller"]
