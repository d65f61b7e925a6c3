# The image of `make image`, for those who build with Docker. Its context is the top of the checkout.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY cmd cmd
COPY internal internal
ARG TARGETARCH
ARG VERSION=dev
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath \
    -ldflags "-s -w -X yamtam.io/kindred/internal/cli.version=$VERSION" -o /kindred ./cmd/kindred

# This downloads the release of helm that the tests pin, and checks it against its published checksum.
FROM build AS helm
COPY test/tool test/tool
COPY test/cmd/tool test/cmd/tool
ARG TARGETARCH
RUN cp "$(go run ./test/cmd/tool helm linux-$TARGETARCH)" /helm

# The time zones are compiled in.
FROM scratch AS plain
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /kindred /usr/local/bin/kindred
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/kindred"]

# The variant for rules with a helm step: --target with-helm.
FROM plain AS with-helm
COPY --from=helm /helm /usr/local/bin/helm

FROM plain
