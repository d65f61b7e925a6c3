# Flags of your own replace -publish, so that a trial leaves the manual alone.
BENCHFLAGS ?= -publish

.PHONY: bench
bench: build ## Measure kindred beside a typed operator, and update docs/performance.md (BENCHFLAGS)
	go build -C test/bench -ldflags '-s -w' -o ../../bin/bench/ ./...
	@exec bin/bench/bench $(BENCHFLAGS)
