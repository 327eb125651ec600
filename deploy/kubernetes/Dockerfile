# From an unpacked Linux archive, or with bin as the context after `make build` on Linux:
#   docker build -t notifyctl:local -f deploy/kubernetes/Dockerfile .
FROM alpine:3
RUN apk add --no-cache ca-certificates tzdata
COPY notifyctl /usr/local/bin/notifyctl
USER 65534:65534
ENTRYPOINT ["notifyctl"]
