# Flags of your own replace -publish, so that a trial leaves the manual alone.
BENCHFLAGS ?= -publish

# Linux maps more of a program that has just been written than of one that it reads from disk, and how
# much more varies by some MiB. So each contender is dropped from the page cache first.
.PHONY: bench
bench: build ## Measure kindred beside a typed operator, and update docs/performance.md (BENCHFLAGS)
	go build -C test/bench -ldflags '-s -w' -o ../../bin/bench/ ./...
	-@for program in bin/kindred bin/bench/typed bin/bench/bare; do sync $$program && dd if=$$program iflag=nocache count=0 status=none; done
	@exec bin/bench/bench $(BENCHFLAGS)
