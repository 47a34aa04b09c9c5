# One image for the manager, the agent and the CLI. From the project's root:
#   docker build -f deploy/Dockerfile -t ferry:0.2.0 .
FROM debian:12-slim AS build
WORKDIR /source
COPY deploy/packages.sh deploy/
RUN bash -ec 'source deploy/packages.sh; install_build_dependencies; install_packages dpkg-dev file'
COPY . .
RUN cmake -S . -B /build && cmake --build /build --target package --parallel "$(nproc)"

# The package brings the list of the libraries that the binary needs.
FROM debian:12-slim
COPY --from=build /build/ferry_*.deb /tmp/
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates /tmp/ferry_*.deb \
 && rm -rf /tmp/ferry_*.deb /var/lib/apt/lists/* \
 && install -d -o 65532 -g 65532 -m 0700 /data
USER 65532:65532
EXPOSE 7443
ENTRYPOINT ["ferry"]
CMD ["--help"]
