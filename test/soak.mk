SOAK ?= 10m
SEED ?= 0
FUZZ ?= 5m

.PHONY: soak fuzz
soak: build ## Run the model test for ten minutes (SOAK, SEED)
	KINDRED_BIN=bin/kindred go test -count=1 -v -timeout 0 ./test/model -soak $(SOAK) -seed $(SEED)

fuzz: ## Run each fuzz target for five minutes (FUZZ)
	@set -e; for package in $$(grep -rl '^func Fuzz' internal | xargs -n1 dirname | sort -u); do \
		for target in $$(go test ./$$package -list '^Fuzz' | grep '^Fuzz'); do \
			go test ./$$package -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZ); \
		done; \
	done
