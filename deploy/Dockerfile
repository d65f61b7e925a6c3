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

# The time zones are compiled in.
FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /kindred /usr/local/bin/kindred
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/kindred"]
