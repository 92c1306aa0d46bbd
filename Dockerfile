FROM node:24-slim AS build
WORKDIR /source
COPY . .
RUN npm ci && npm pack --ignore-scripts

FROM node:24-slim
# tini reaps the helper processes that git leaves behind.
RUN apt-get update \
  && apt-get install --yes --no-install-recommends ca-certificates git openssh-client tini \
  && rm -rf /var/lib/apt/lists/*
COPY --from=build /source/topovar-*.tgz /tmp/
RUN npm install --global /tmp/topovar-*.tgz && rm -rf /tmp/* /root/.npm
USER 1000:1000
ENTRYPOINT ["tini", "--", "topovar"]
CMD ["controller"]
