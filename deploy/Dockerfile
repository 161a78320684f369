# The context is the folder that hack/package makes:
#   docker build -f deploy/Dockerfile -t skiff:v0.2.0 dist/skiff-v0.2.0-linux-amd64
FROM scratch
COPY . /
ENV PATH=/bin:/usr/local/bin
USER 65532:65532
ENTRYPOINT ["/bin/skiff"]
