# docker build -t dripgate .
# docker run -p 8080:8080 dripgate serve --limit "10/s burst 20"
ARG BASE=debian:13-slim

FROM ${BASE} AS build
COPY . /src
RUN /src/dev package

FROM ${BASE}
COPY --from=build /src/build/packages/dripgate_*.deb /tmp/
RUN apt-get update -qq \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends /tmp/*.deb \
 && apt-get clean \
 && rm -rf /tmp/*.deb /var/lib/apt/lists/*

# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
# A container's loopback cannot be reached from outside it.
ENV DRIPGATE_LISTEN=0.0.0.0:8080
EXPOSE 8080
ENTRYPOINT ["dripgate"]
CMD ["serve"]
